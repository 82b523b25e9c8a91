//! A framework's stream, as `_streams.py` describes it.

use std::ptr;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyString;
use timemark::Queue;
use timemark::cuda::CudaQueue;
use timemark::hip::HipQueue;
use timemark::mlu::MluQueue;
use timemark::opencl::OpenClQueue;

use super::wrapped::Wrapped;
use crate::arguments::choice;
use crate::error::waiting;

#[derive(Clone, Copy, PartialEq)]
enum Vendor {
    Cuda,
    Hip,
    Mlu,
    OpenCl,
}

/// What tells one live stream from another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Address {
    pub(super) handle: usize,
    device: Option<usize>,
    vendor: Vendor,
}

pub(super) struct Stream<'py> {
    pub(super) address: Address,
    owner: Bound<'py, PyAny>,
}

impl<'py> Stream<'py> {
    pub(super) fn read(stream: &Bound<'py, PyAny>) -> PyResult<Self> {
        use Vendor::{Cuda, Hip, Mlu, OpenCl};
        let (vendor, device, handle, owner): (Bound<'_, PyString>, _, _, _) = stream.extract()?;
        let vendors = [
            ("cuda", Cuda),
            ("hip", Hip),
            ("mlu", Mlu),
            ("opencl", OpenCl),
        ];
        let vendor = choice("vendor", vendor.to_str()?, &vendors)?;
        Ok(Self {
            address: Address {
                handle,
                device,
                vendor,
            },
            owner,
        })
    }

    /// The stream that a user's object or raw handle stands for.
    pub(super) fn of(
        object: &Bound<'py, PyAny>,
        vendor: Option<&str>,
        device: Option<usize>,
    ) -> PyResult<Self> {
        let streams = object.py().import("timemark._streams")?;
        Self::read(&streams.call_method1("describe", (object, vendor, device))?)
    }

    pub(super) fn wrap(self) -> PyResult<Arc<Wrapped>> {
        let (
            py,
            Address {
                handle,
                device,
                vendor,
            },
        ) = (self.owner.py(), self.address);
        let owner = self.owner.unbind();
        let borrow = || {
            let raw = ptr::with_exposed_provenance_mut(handle);
            // SAFETY: a handle comes from its owner, which the queue keeps alive, or from PyTorch,
            // which destroys none. For a raw one the user vouches, as `Queue`'s docstring asks.
            Ok(unsafe {
                match vendor {
                    Vendor::Cuda => Queue::keeping(CudaQueue::from_raw_on(raw, device)?, owner),
                    Vendor::Hip => Queue::keeping(HipQueue::from_raw_on(raw, device)?, owner),
                    Vendor::Mlu => Queue::keeping(MluQueue::from_raw_on(raw, device)?, owner),
                    Vendor::OpenCl => Queue::keeping(OpenClQueue::from_raw(raw)?, owner),
                }
            })
        };
        let queue = waiting(py, || Queue::borrowed(borrow))?;
        Ok(Arc::new(Wrapped::device(queue)))
    }
}
