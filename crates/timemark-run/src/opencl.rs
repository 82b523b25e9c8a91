//! What OpenCL's loaders call, by `OPENCL_LAYERS` or `OCL_ICD_FILENAMES`.

use crate::session::with_session;

timemark::opencl::export_layer!(|| _ = with_session(|_| timemark::process::stay_first()));
