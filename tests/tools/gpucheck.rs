//! `gpucheck`, without a GPU and with one.

use serde_json::Value;

use crate::support::Scratch;

/// The JSON report of a line that must exit with `code`. Its cache is in the scratch folder.
#[track_caller]
fn report(scratch: &Scratch, line: &str, code: i32) -> Value {
    let ran = scratch.run(&format!("SPARSUM_CACHE=cache {line} --json"));
    assert_eq!(ran.code, Some(code), "{line}: {ran:?}");
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn without_a_gpu_info_still_reports_and_the_rest_say_why_not() {
    let scratch = Scratch::with(&[]);
    let found = report(&scratch, "CUDA_VISIBLE_DEVICES= SPARSUM_NVRTC=absent gpucheck info", 3);
    assert!(found["components"][0]["problem"].as_str().unwrap().contains("NVIDIA driver"));
    assert!(found["components"][1]["problem"].as_str().unwrap().contains("pip install"));
    for command in ["lu -n 8", "lu --gpus 2", "gemm", "stress --rounds 1", "tune -q"] {
        scratch.fails(&format!("CUDA_VISIBLE_DEVICES= gpucheck {command}"), 3, "NVIDIA driver");
    }
}

#[test]
fn senseless_options_are_refused() {
    let scratch = Scratch::with(&[]);
    for command in
        ["lu -n 0", "lu --loops 0", "lu --mixed --gpus 2", "stress --rounds 1 --seconds 1"]
    {
        scratch.fails(&format!("gpucheck {command}"), 2, "error:");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn info_tries_the_compiler() {
    let scratch = Scratch::with(&[]);
    assert!(report(&scratch, "gpucheck info", 0)["devices"][0]["dense_problem"].is_null());
    let broken = report(&scratch, "SPARSUM_NVRTC=absent gpucheck info", 3);
    assert!(broken["devices"][0]["problem"].as_str().unwrap().contains("pip install"));
    scratch.fails("gpucheck info --device 99", 3, "there is no GPU 99");
}

#[test]
#[ignore = "needs a GPU"]
fn lu_passes_on_every_path() {
    let scratch = Scratch::with(&[]);
    for path in
        ["-n 1", "-n 777 --real", "-n 777 --gpus 1", "-n 9 --gpus 1 --real", "-n 4501 --mixed"]
    {
        let found = report(&scratch, &format!("gpucheck lu --loops 2 {path}"), 0);
        assert_eq!(found["loops"][1]["precision"] == "mixed", path.contains("mixed"));
    }
    scratch.fails("gpucheck lu -n 1000000", 3, "out of memory");
    scratch.fails("gpucheck lu --gpus 99", 3, "there is no GPU");
}

#[test]
#[ignore = "needs a GPU"]
fn gemm_passes_at_small_ragged_and_large_sizes() {
    let scratch = Scratch::with(&[]);
    for n in [16, 100, 513, 2304, 16384] {
        assert_eq!(
            report(&scratch, &format!("gpucheck gemm -n {n}"), 0)["agreement"]["entries"],
            n * n
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn stress_stops_when_told_to() {
    let scratch = Scratch::with(&[]);
    for precision in ["half", "tf32", "single", "double"] {
        let line = format!("gpucheck stress -n 2001 --rounds 2 --precision {precision}");
        assert!(report(&scratch, &line, 0)["rounds"][1]["celsius"].is_u64());
    }
    assert_eq!(report(&scratch, "gpucheck stress --max-temp 1", 1)["stopped"], "temperature");
    let interrupted = "gpucheck stress >log & until [ -s log ] || ! kill -0 $!; do sleep 0.1; done; \
        kill -INT $!; wait $! && cat log";
    assert!(scratch.succeeds(interrupted).contains("\ninterrupted: "));
}

#[test]
#[ignore = "needs a GPU"]
fn tuning_and_a_damaged_cache_leave_the_solution_as_it_is() {
    let scratch = Scratch::with(&[]);
    report(&scratch, "solve --backend cuda -n 128 -o plain.bin", 0);
    let tuned = report(&scratch, "gpucheck tune", 0);
    assert!(tuned["kernels"].as_array().unwrap().iter().any(|kernel| kernel["skipped"] != 0));
    report(&scratch, "solve --backend cuda -n 128 -o tuned.bin", 0);
    scratch.write(tuned["cache"].as_str().unwrap(), [255; 38]);
    report(&scratch, "solve --backend cuda -n 128 -o damaged.bin", 0);
    scratch.succeeds("cmp plain.bin tuned.bin && cmp plain.bin damaged.bin");
}
