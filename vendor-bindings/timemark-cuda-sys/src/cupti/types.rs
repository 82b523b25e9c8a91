//! CUPTI's constants, and the leading fields that all versions of its structs share.
//!
//! The offsets are those of the headers of CUPTI 11.8, 12.0, 12.9, 13.0 and 13.5.

#![expect(missing_docs, reason = "CUPTI's manual documents these names")]

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

use crate::{CUcontext, CUgraph, CUgraphExec, CUresult, CUstream};

pub type CUptiResult = c_int;
pub type Subscriber = *mut c_void;
pub type Callback =
    unsafe extern "system" fn(user: *mut c_void, domain: u32, call: u32, data: *const c_void);
pub type BufferRequest =
    unsafe extern "system" fn(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize);
pub type BufferComplete = unsafe extern "system" fn(
    context: CUcontext,
    stream: u32,
    buffer: *mut u8,
    bytes: usize,
    valid_bytes: usize,
);

pub const CUPTI_ERROR_MAX_LIMIT_REACHED: CUptiResult = 12;
pub const CUPTI_ERROR_INSUFFICIENT_PRIVILEGES: CUptiResult = 35;
pub const CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: CUptiResult = 39;

pub const CUPTI_ACTIVITY_FLAG_FLUSH_FORCED: u32 = 1;
pub const CUPTI_ACTIVITY_KIND_MEMCPY: u32 = 1;
pub const CUPTI_ACTIVITY_KIND_MEMSET: u32 = 2;
pub const CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: u32 = 10;
pub const CUPTI_ACTIVITY_KIND_MEMCPY2: u32 = 22;

pub const CUPTI_API_ENTER: u32 = 0;
pub const CUPTI_CB_DOMAIN_DRIVER_API: u32 = 1;
pub const CUPTI_CB_DOMAIN_RESOURCE: u32 = 3;
pub const CUPTI_CBID_RESOURCE_CONTEXT_CREATED: u32 = 1;
pub const CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING: u32 = 2;
pub const CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING: u32 = 4;
pub const CUPTI_CBID_RESOURCE_CU_INIT_FINISHED: u32 = 5;
pub const CUPTI_CBID_RESOURCE_GRAPH_CREATED: u32 = 9;
pub const CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING: u32 = 10;
pub const CUPTI_CBID_RESOURCE_GRAPHNODE_CREATE_STARTING: u32 = 12;
pub const CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED: u32 = 13;
pub const CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING: u32 = 14;
pub const CU_GRAPH_NODE_TYPE_GRAPH: u32 = 4;
pub const CU_GRAPH_NODE_TYPE_CONDITIONAL: u32 = 13;

/// `CUpti_CallbackData`.
#[derive(Debug)]
#[repr(C)]
pub struct CallbackData {
    pub site: u32,
    _function_name: *const c_char,
    pub parameters: *const c_void,
    /// Set at the exit.
    pub status: *const CUresult,
    _symbol_name: *const c_char,
    pub context: CUcontext,
    _context_id: u32,
    /// The subscriber's own, from the entry to the exit.
    pub note: *mut u64,
    pub correlation: u32,
}

/// `cuGraphLaunch_params`, and its `_ptsz` form.
#[derive(Debug)]
#[repr(C)]
pub struct GraphLaunchParameters {
    pub executable: CUgraphExec,
    pub stream: CUstream,
}

/// How the parameters of every `cuGraphInstantiate*` begin.
#[derive(Debug)]
#[repr(C)]
pub struct InstantiateParameters {
    pub executable: *const CUgraphExec,
    pub graph: CUgraph,
}

/// `cuStreamEndCapture_params`, and its `_ptsz` form.
#[derive(Debug)]
#[repr(C)]
pub struct EndCaptureParameters {
    pub stream: CUstream,
    pub graph: *const CUgraph,
}

/// `CUpti_ResourceData`.
#[derive(Debug)]
#[repr(C)]
pub struct ResourceData {
    pub context: CUcontext,
    pub stream: CUstream,
    /// Set in the callbacks of graphs and their nodes.
    pub graph: *const GraphData,
}

/// `CUpti_GraphData`.
#[derive(Debug)]
#[repr(C)]
pub struct GraphData {
    pub graph: CUgraph,
    _original_graph: CUgraph,
    pub node: *mut c_void,
    _original_node: *mut c_void,
    pub node_type: u32,
}

/// `CUpti_ActivityKernel8` and later.
#[derive(Debug)]
#[repr(C)]
pub struct KernelHead {
    _kind_and_configuration: [u32; 4],
    pub start_ns: u64,
    pub end_ns: u64,
    _completed_ns: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    _shape_and_memory: [u32; 10],
    pub correlation: u32,
    _grid: i64,
    pub name: *const c_char,
    _latencies_and_memory: [u64; 4],
    pub node: u64,
}

/// How the records of all copies and fills begin.
#[derive(Debug)]
#[repr(C)]
pub struct TransferHead {
    _kind: u32,
    /// A `CUpti_ActivityMemcpyKind`, in a copy's record.
    pub direction: u8,
    _bytes: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    /// Another field in a [`PeerCopyHead`].
    pub correlation: u32,
}

/// `CUpti_ActivityMemcpy5`, `CUpti_ActivityMemset4` and later.
#[derive(Debug)]
#[repr(C)]
pub struct LocalTransferHead {
    pub transfer: TransferHead,
    _reserved: [u64; 2],
    pub node: u64,
}

/// `CUpti_ActivityMemcpyPtoP4` and later.
#[derive(Debug)]
#[repr(C)]
pub struct PeerCopyHead {
    pub transfer: TransferHead,
    _peers: [u32; 3],
    pub correlation: u32,
    _reserved: u64,
    pub node: u64,
}

#[cfg(target_pointer_width = "64")]
const _: () = {
    assert!(offset_of!(CallbackData, correlation) == 64);
    assert!(offset_of!(KernelHead, stream) == 48 && offset_of!(KernelHead, correlation) == 92);
    assert!(offset_of!(KernelHead, name) == 104 && offset_of!(KernelHead, node) == 144);
    assert!(offset_of!(LocalTransferHead, node) == 64 && offset_of!(GraphData, node_type) == 32);
    assert!(offset_of!(TransferHead, start_ns) == 16 && offset_of!(TransferHead, stream) == 40);
    assert!(offset_of!(PeerCopyHead, correlation) == 60 && offset_of!(PeerCopyHead, node) == 72);
};
