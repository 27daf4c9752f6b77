//! Which vector instructions the processor has. A test denies them, to reach the narrower forms.

#[inline(always)]
pub fn has_avx512() -> bool {
    is_allowed(512) && pulp::x86::V4::is_available()
}

#[inline(always)]
pub fn has_avx2() -> bool {
    is_allowed(256) && pulp::x86::V3::is_available()
}

#[cfg(not(test))]
#[inline(always)]
fn is_allowed(_bits: usize) -> bool {
    true
}

#[cfg(test)]
use tests::is_allowed;

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    const SWITCH: &str = "SPARSUM_TEST_VECTOR_BITS";

    pub fn is_allowed(bits: usize) -> bool {
        static MOST: LazyLock<usize> = LazyLock::new(|| {
            std::env::var(SWITCH).map_or(usize::MAX, |most| most.parse().unwrap())
        });
        bits <= *MOST
    }

    #[test]
    fn the_narrower_forms_conform_too() {
        for (is_reached_already, bits) in [(!super::has_avx512(), "256"), (!super::has_avx2(), "0")]
        {
            if is_reached_already {
                continue;
            }
            let mut again = std::process::Command::new(std::env::current_exe().unwrap());
            let ran = again.arg("on_the_cpu").env(SWITCH, bits).output().unwrap();
            let report = String::from_utf8_lossy(&ran.stdout);
            assert!(ran.status.success() && report.contains("on_the_cpu"), "{bits}: {report}");
        }
    }
}
