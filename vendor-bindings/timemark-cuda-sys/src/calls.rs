use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::table::calls;
use crate::types::*;

calls! {
    /// The loaded driver, with a method for each call.
    Driver;
    // Required: devices, contexts, streams and events.
    true: {
        fn cuInit(flags: c_uint);
        fn cuDriverGetVersion(version: *mut c_int);
        fn cuGetErrorString(status: CUresult, text: *mut *const c_char);
        fn cuDeviceGetCount(count: *mut c_int);
        fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
        fn cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
        fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: CUdevice);
        fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
        fn cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);
        fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
        fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
        fn cuCtxGetCurrent(context: *mut CUcontext);
        fn cuCtxGetDevice(device: *mut CUdevice);
        fn cuCtxPushCurrent_v2(context: CUcontext);
        fn cuCtxPopCurrent_v2(context: *mut CUcontext);
        fn cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
        fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
        fn cuStreamDestroy_v2(stream: CUstream);
        fn cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
        fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
        fn cuStreamIsCapturing(stream: CUstream, status: *mut c_int);
        fn cuStreamSynchronize(stream: CUstream);
        fn cuEventCreate(event: *mut CUevent, flags: c_uint);
        fn cuEventDestroy_v2(event: CUevent);
        fn cuEventRecord(event: CUevent, stream: CUstream);
        fn cuEventQuery(event: CUevent);
        fn cuEventSynchronize(event: CUevent);
        fn cuEventElapsedTime(ms: *mut f32, start: CUevent, end: CUevent);
    }
    // Optional: only what uses one of these fails without it.
    false: {
        fn cuEventElapsedTime_v2(ms: *mut f32, start: CUevent, end: CUevent);
        fn cuCtxGetId(context: CUcontext, id: *mut u64);
        fn cuCtxRecordEvent(context: CUcontext, event: CUevent);
        fn cuCtxWaitEvent(context: CUcontext, event: CUevent);
        fn cuStreamGetId(stream: CUstream, id: *mut u64);
        fn cuStreamGetGreenCtx(stream: CUstream, green: *mut CUgreenCtx);
        fn cuCtxFromGreenCtx(context: *mut CUcontext, green: CUgreenCtx);
        fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: CUdevice);
        fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice);
        fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
        fn cuMemFree_v2(address: CUdeviceptr);
        fn cuMemHostAlloc(host: *mut *mut c_void, bytes: usize, flags: c_uint);
        fn cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, host: *mut c_void, flags: c_uint);
        fn cuMemFreeHost(host: *mut c_void);
        fn cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
        fn cuStreamWaitValue32_v2(stream: CUstream, address: CUdeviceptr, value: u32, flags: c_uint);
        fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
        fn cuModuleUnload(module: CUmodule);
        fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
        fn cuLaunchKernel(
            function: CUfunction,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_bytes: c_uint,
            stream: CUstream,
            parameters: *mut *mut c_void,
            extra: *mut *mut c_void,
        );
        fn cuStreamBeginCapture_v2(stream: CUstream, mode: c_int);
        fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
        fn cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
        fn cuGraphAddKernelNode(
            node: *mut CUgraphNode,
            graph: CUgraph,
            dependencies: *const CUgraphNode,
            count: usize,
            launch: *const CUDA_KERNEL_NODE_PARAMS_v1,
        );
        fn cuGraphDestroy(graph: CUgraph);
        fn cuGraphInstantiateWithFlags(exec: *mut CUgraphExec, graph: CUgraph, flags: u64);
        fn cuGraphLaunch(exec: CUgraphExec, stream: CUstream);
        fn cuGraphExecDestroy(exec: CUgraphExec);
    }
}
