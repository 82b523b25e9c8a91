/* The part of Cambricon's runtime that timing needs, in both of its generations.
 *
 * This is not the vendor's header. Enums are declared as int, because one number means different
 * things in the two generations, and structs as void, because their sizes change between releases.
 * After an edit, run generate.sh. */

#include <stddef.h>
#include <stdint.h>

typedef int cnrtRet_t;
typedef void *cnrtQueue_t;
typedef void *cnrtNotifier_t;
/** A legacy device handle, which is not the device's index. */
typedef uint64_t cnrtDev_t;
typedef void (*cnrtHostFn_t)(void *data);

/* Both generations. */

#define CNRT_SUCCESS 0
/** Still running. */
#define CNRT_BUSY 632014

const char *cnrtGetErrorStr(cnrtRet_t status);
cnrtRet_t cnrtGetDeviceCount(unsigned *count);
cnrtRet_t cnrtPlaceNotifier(cnrtNotifier_t notifier, cnrtQueue_t queue);
cnrtRet_t cnrtWaitNotifier(cnrtNotifier_t notifier);
cnrtRet_t cnrtQueryNotifier(cnrtNotifier_t notifier);
/** The time spent executing between two notifiers of one queue, in microseconds. */
cnrtRet_t cnrtNotifierDuration(cnrtNotifier_t start, cnrtNotifier_t end, float *us);
cnrtRet_t cnrtMalloc(void **memory, size_t bytes);
cnrtRet_t cnrtFree(void *memory);

/* Legacy: 4.x. */

#define CNRT_LEGACY_NOT_READY 632006
#define CNRT_LEGACY_NO_MEMORY 632008
#define CNRT_LEGACY_NO_DEVICE 632009
#define CNRT_LEGACY_NOT_SUPPORTED 632020

/** Comes before any other call, with 0. */
cnrtRet_t cnrtInit(unsigned flags);
/** Gives major * 10000 + minor * 100 + patch. */
cnrtRet_t cnrtGetVersion(unsigned *version);
/** Reads and clears the thread's last error. */
cnrtRet_t cnrtGetLastErr(void);
cnrtRet_t cnrtGetDeviceHandle(cnrtDev_t *device, int index);
cnrtRet_t cnrtSetCurrentDevice(cnrtDev_t device);
cnrtRet_t cnrtGetCurrentDevice(cnrtDev_t *device);
/** Writes 72 bytes, of which the first 64 are the name. */
cnrtRet_t cnrtGetDeviceInfo(void *info, int index);
cnrtRet_t cnrtCreateQueue(cnrtQueue_t *queue);
cnrtRet_t cnrtDestroyQueue(cnrtQueue_t queue);
cnrtRet_t cnrtSyncQueue(cnrtQueue_t queue);
cnrtRet_t cnrtCreateNotifier(cnrtNotifier_t *notifier);
/** Takes a pointer to the handle, unlike `cnrtNotifierDestroy`. */
cnrtRet_t cnrtDestroyNotifier(cnrtNotifier_t *notifier);
/** From 4.7.6. */
cnrtRet_t cnrtMemsetD8Async(void *memory, uint8_t value, size_t bytes, cnrtQueue_t queue);

/* Modern: 5.0 and later. */

#define CNRT_MODERN_NOT_READY 1
#define CNRT_MODERN_NO_DEVICE 100004
#define CNRT_MODERN_NOT_SUPPORTED 100050
#define CNRT_MODERN_NO_MEMORY 100100
#define CNRT_MODERN_ASSERT 100128
#define CNRT_MODERN_KERNEL_TRAP 100132
#define CNRT_MODERN_USER_TRAP 100133
#define CNRT_MODERN_CAPTURE_UNSUPPORTED 100360
#define CNRT_MODERN_CAPTURE_INVALIDATED 100361
#define CNRT_MODERN_CAPTURE_UNMATCHED 100366
#define CNRT_MODERN_OTHER_DEVICE 632006
#define CNRT_MODERN_DRIVER_LACKS_CALL 632020

#define CNRT_QUEUE_PER_THREAD 1
#define CNRT_CAPTURE_MODE_RELAXED 2

#define CNRT_ATTRIBUTE_L2_BYTES 0x301
#define CNRT_ATTRIBUTE_MEMORY_MIB 0x405

/** Where a legacy library has this name it returns nothing, so do not call it there. */
cnrtRet_t cnrtGetLibVersion(int *major, int *minor, int *patch);
/** Reads and clears the thread's last error. */
cnrtRet_t cnrtGetLastError(void);
cnrtRet_t cnrtSetDevice(int index);
cnrtRet_t cnrtGetDevice(int *index);
/** Writes a struct whose first 256 bytes are the name. It has 584 bytes in 6.14, and grows. */
cnrtRet_t cnrtGetDeviceProperties(void *properties, int index);
cnrtRet_t cnrtGetDeviceProperties_V2(void *properties, int index);
cnrtRet_t cnrtGetDeviceProperties_V3(void *properties, int index);
cnrtRet_t cnrtDeviceGetAttribute(int *value, int attribute, int index);
cnrtRet_t cnrtQueueCreate(cnrtQueue_t *queue);
cnrtRet_t cnrtQueueDestroy(cnrtQueue_t queue);
cnrtRet_t cnrtQueueSync(cnrtQueue_t queue);
/** Gives 0 for no capture, 1 for an active one and 2 for an invalidated one. */
cnrtRet_t cnrtQueueIsCapturing(cnrtQueue_t queue, int *status);
/** Swaps the thread's capture mode with `mode`. */
cnrtRet_t cnrtThreadExchangeQueueCaptureMode(int *mode);
cnrtRet_t cnrtNotifierCreate(cnrtNotifier_t *notifier);
/** Takes the handle itself, unlike `cnrtDestroyNotifier`. */
cnrtRet_t cnrtNotifierDestroy(cnrtNotifier_t notifier);
/** The difference of two timestamps, in milliseconds. It can be negative. */
cnrtRet_t cnrtNotifierElapsedTime(cnrtNotifier_t start, cnrtNotifier_t end, float *ms);
/** `function` may not call CNRT. */
cnrtRet_t cnrtInvokeHostFunc(cnrtQueue_t queue, cnrtHostFn_t function, void *data);
cnrtRet_t cnrtMemsetAsync(void *memory, int value, size_t bytes, cnrtQueue_t queue);
