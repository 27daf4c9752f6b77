//! Cards, drivers and libraries other than ours, as mocks.

#[path = "../../crates/gpu/tests/mock/mod.rs"]
mod mock;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{SMALL, Scratch};

/// Where pip puts its libraries in the environment `venv`.
const WHEELS: &str = "venv/lib/python3.12/site-packages/nvidia/all/lib";

/// A driver in `driver`, and each set of libraries in its folder.
fn machine(driver: u32, libraries: &[(&str, u32, &str)]) -> Scratch {
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("bad.mtx", "no matrix\n")]);
    mock::driver(&scratch.path("driver"), driver, "");
    for (folder, release, flags) in libraries {
        mock::libraries(&scratch.path(folder), *release, flags);
    }
    scratch
}

/// The start of a line that runs with these cards, and these folders on the loader path.
fn with(cards: &str, folders: &str) -> String {
    format!(
        "env -u SPARSUM_NVRTC -u CUDA_HOME -u CUDA_PATH -u CONDA_PREFIX VIRTUAL_ENV=$PWD/venv \
         SPARSUM_CACHE=cache MOCK_LOG=log MOCK_CARDS={cards} LD_LIBRARY_PATH={folders}"
    )
}

/// The folders, within the scratch folder, of the files that a report shows.
fn folders(scratch: &Scratch, components: &Value) -> BTreeSet<String> {
    let root = scratch.path("").canonicalize().unwrap();
    let folder = |component: &Value| {
        let path = std::path::Path::new(component["path"].as_str()?);
        Some(path.strip_prefix(&root).unwrap_or(path).parent()?.display().to_string())
    };
    components.as_array().unwrap().iter().filter_map(folder).collect()
}

/// Runs `gpucheck`, and asserts that it shows exactly the libraries that get called, all in `folder`.
#[track_caller]
fn uses_only(scratch: &Scratch, start: &str, folder: &str) -> Value {
    scratch.write("log", "");
    let found = scratch.json(&format!("{start} gpucheck info --json"), 0);
    let spread = format!("{start} gpucheck lu --gpus 1");
    scratch.fails(&spread, 3, "cuSOLVERMg failed with status 7");
    assert!(found["devices"][0]["dense_problem"].is_null(), "{found}");
    let components = found["components"].as_array().unwrap();
    let shown: BTreeSet<_> =
        components[1..].iter().map(|it| it["path"].as_str().unwrap()).collect();
    assert_eq!(shown, scratch.text("log").lines().collect());
    assert_eq!(folders(scratch, &found["components"]), ["driver".into(), folder.into()].into());
    found
}

#[test]
fn stubs_never_win() {
    let scratch = machine(12, &[("toolkit/stubs", 12, ""), ("real", 12, "")]);
    // One stub is known by its folder, one by its target's folder, and one by its answer.
    mock::driver(&scratch.path("toolkit/stubs"), 13, "");
    mock::driver(&scratch.path("copied"), 13, "-DSTUB");
    scratch.succeeds("mkdir links; ln -s $PWD/toolkit/stubs/* links; cp copied/libcuda.so{.1,}");
    let found = uses_only(&scratch, &with("h", "toolkit/stubs:links:copied:driver:real"), "real");
    assert_eq!(found["components"][0]["version"], "CUDA 12.0");
}

#[test]
fn other_versions_on_the_loader_path_are_passed_over() {
    let scratch = machine(12, &[("new", 13, ""), ("old", 11, ""), (WHEELS, 12, "")]);
    // What our own cuBLAS and NVRTC load must not come from there either, nor through a link.
    scratch.succeeds(&format!(
        "rm {{new,old}}/libnvidia-ml*; ln -s libcublas.so.13 new/libcublas.so.12; \
         cp old/libcublas.so.11 old/libcublas.so.12; \
         mkdir stray; cp {WHEELS}/lib{{cublasLt,nvrtc-builtins}}.so.* stray"
    ));
    for path in ["new:driver", "old:driver", "stray:driver"] {
        let found = uses_only(&scratch, &with("r", path), WHEELS);
        assert_eq!(found["components"][2]["version"], "12.0.0");
    }
}

#[test]
fn volta_gets_version_12_under_a_newer_driver() {
    let scratch = machine(13, &[("new", 13, ""), (WHEELS, 12, "")]);
    uses_only(&scratch, &with("h", "new:driver"), "new");
    scratch.succeeds("rm new/libnvidia-ml*");
    uses_only(&scratch, &with("v", "new:driver"), WHEELS);
    let both = scratch.json(&format!("{} gpucheck info --json", with("hv", "new:driver")), 0);
    assert_eq!(folders(&scratch, &both["devices"][1]["own_libraries"]), [WHEELS.into()].into());
    let line = format!("{} SPARSUM_NVRTC=new gpucheck info", with("v", "driver"));
    scratch.fails(&line, 3, "(sm_70); run 'pip install nvidia-cuda-nvrtc-cu12'");
}

#[test]
fn a_missing_function_is_an_error_that_names_its_file() {
    let scratch = machine(12, &[("damaged", 12, "-DDAMAGED")]);
    let start = with("h", "damaged:driver");
    let found = scratch.json(&format!("{start} gpucheck info --json"), 3);
    let card = &found["devices"][0];
    assert!(card["problem"].to_string().contains("libnvrtc.so.12 has no function nvrtcGetCUBIN"));
    assert!(card["dense_problem"].to_string().contains("libcublas.so.12 has no function"));
    mock::driver(&scratch.path("driver"), 12, "-DcuMemHostAlloc=renamed");
    let fault = "driver/libcuda.so.1 has no function cuMemHostAlloc";
    scratch.fails(&format!("{start} solve A.mtx --backend cuda"), 3, fault);
}

#[test]
fn a_mig_instance_has_its_own_kind_of_uuid() {
    let scratch = machine(12, &[("real", 12, "")]);
    let found = scratch.json(&format!("{} gpucheck info --json", with("mr", "real:driver")), 0);
    assert_eq!(found["devices"][0]["uuid"], "MIG-cdcdcdcd-cdcd-cdcd-cdcd-cdcdcdcdcdcd");
    assert_eq!(found["devices"][1]["uuid"], "GPU-abababab-abab-abab-abab-abababababab");
    assert_eq!(found["devices"][1]["precision_ratio"], 64);
}

#[test]
fn a_required_gpu_that_cannot_be_had_does_not_wait_for_the_matrix() {
    let scratch = machine(12, &[]);
    scratch.succeeds("mkfifo endless");
    for (cards, more, fault) in [("", "", "sees no GPU"), ("h", "--device 1", "there is no GPU 1")]
    {
        let solve = format!("{} timeout 30 solve --backend cuda {more}", with(cards, "driver"));
        for input in ["endless -o x.mtx", "- 0<> endless", "bad.mtx", "absent.mtx"] {
            scratch.fails(&format!("{solve} {input}"), 3, fault);
        }
    }
    let no_compiler = format!("{} SPARSUM_NVRTC=absent", with("h", "driver"));
    scratch.fails(&format!("{no_compiler} timeout 30 solve --backend cuda endless"), 3, "NVRTC");
    assert_eq!(scratch.names(), ["A.mtx", "bad.mtx", "driver", "endless"]);
}

#[test]
fn the_matrix_is_read_while_a_card_opens() {
    let line =
        format!("{} MOCK_HANG=1 timeout 30 solve --backend cuda bad.mtx", with("h", "driver"));
    machine(12, &[]).fails(&line, 2, "bad.mtx");
}
