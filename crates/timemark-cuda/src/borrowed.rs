//! The borrowed streams that a tracer has seen destroyed. Nothing else tells of that, and the
//! driver crashes on their handles.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use timemark_core::lock::lock;
use timemark_cuda_sys::CUstream;

/// By the stream's address. A later stream at the same address gets a loan of its own.
static LOANS: Mutex<BTreeMap<usize, Weak<Loan>>> = Mutex::new(BTreeMap::new());

/// Shared by all who have borrowed one stream.
#[derive(Debug)]
pub(crate) struct Loan {
    address: usize,
    has_ended: AtomicBool,
}

impl Loan {
    pub(crate) fn of(stream: CUstream) -> Arc<Self> {
        let (mut loans, address) = (lock(&LOANS), stream.addr());
        loans
            .get(&address)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let has_ended = AtomicBool::new(false);
                let loan = Arc::new(Self { address, has_ended });
                loans.insert(address, Arc::downgrade(&loan));
                loan
            })
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut loans = lock(&LOANS);
        if loans
            .get(&self.address)
            .is_some_and(|loan| loan.strong_count() == 0)
        {
            loans.remove(&self.address);
        }
    }
}

/// The program is destroying `stream`.
#[cfg(feature = "cupti")]
pub(crate) fn end(stream: CUstream) {
    let loan = lock(&LOANS).remove(&stream.addr());
    if let Some(loan) = loan.and_then(|loan| loan.upgrade()) {
        loan.has_ended.store(true, Relaxed);
    }
}
