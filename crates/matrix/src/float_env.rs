//! The floating-point environment: traps, rounding, flushing and flags.
//!
//! The methods rely on infinities and NaNs, and repeat bit for bit only under the default one. A host
//! program may have another, and gets its own back.

use std::cell::RefCell;

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::asm;

    /// That of the vector unit, and that of the x87 unit, which the C library may use.
    pub struct Environment(u32, [u32; 7]);

    /// All exceptions masked, rounding to nearest, and no flushing.
    const DEFAULT: u32 = 0x1f80;
    const FLAGS: u32 = 0x3f;

    pub fn replace_by_default() -> Environment {
        let mut old = Environment(0, [0; 7]);
        // SAFETY: the stores fit their places, and the new state is the one that Rust assumes.
        unsafe {
            asm!("stmxcsr [{}]", "fnstenv [{}]", "fninit", "ldmxcsr [{}]",
                in(reg) &mut old.0, in(reg) &mut old.1, in(reg) &DEFAULT, options(nostack));
        }
        old
    }

    impl Environment {
        pub fn is_default(&self) -> bool {
            self.0 & !FLAGS == DEFAULT
        }

        pub fn restore(self) {
            // SAFETY: this thread had that state before, and goes back to the code that set it.
            unsafe {
                asm!("ldmxcsr [{}]", "fldenv [{}]", in(reg) &self.0, in(reg) &self.1, options(nostack));
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::asm;

    /// The control register and the status register.
    pub struct Environment(u64, u64);

    pub fn replace_by_default() -> Environment {
        let (control, status);
        // SAFETY: the new state is the one that Rust assumes.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, xzr", out(reg) control, out(reg) status, options(nostack));
        }
        Environment(control, status)
    }

    impl Environment {
        pub fn is_default(&self) -> bool {
            self.0 == 0
        }

        pub fn restore(self) {
            // SAFETY: this thread had that state before, and goes back to the code that set it.
            unsafe {
                asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.0, in(reg) self.1, options(nostack))
            };
        }
    }
}

/// Other processors keep the host's environment.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod registers {
    pub struct Environment;

    pub fn replace_by_default() -> Environment {
        Environment
    }

    impl Environment {
        pub fn is_default(&self) -> bool {
            true
        }

        pub fn restore(self) {}
    }
}

thread_local! {
    static SAVED: RefCell<Vec<registers::Environment>> = const { RefCell::new(Vec::new()) };
}

/// Gives this thread the default environment until [`leave`]. Tells whether it had that already.
pub fn enter() -> bool {
    let old = registers::replace_by_default();
    let was_default = old.is_default();
    SAVED.with_borrow_mut(|saved| saved.push(old));
    was_default
}

pub(crate) fn leave() {
    SAVED.with_borrow_mut(Vec::pop).expect("it follows `enter`").restore();
}

/// Calls a function when it is dropped, after a panic too.
pub(crate) struct Finally(pub fn());

impl Drop for Finally {
    fn drop(&mut self) {
        self.0();
    }
}

/// The compiler moves no arithmetic out of this.
#[inline(never)]
fn apart<R>(work: impl FnOnce() -> R) -> R {
    std::hint::black_box(std::hint::black_box(work)())
}

/// Runs `work` in the default environment, and tells it whether this thread had that already.
pub fn by_default<R>(work: impl FnOnce(bool) -> R) -> R {
    let (was_default, _leave) = (enter(), Finally(leave));
    apart(|| work(was_default))
}

/// From inside [`by_default`], runs the host's code in the host's environment.
pub fn as_host<R>(work: impl FnOnce() -> R) -> R {
    leave();
    let _enter = Finally(|| _ = enter());
    apart(work)
}
