// A CUDA program with NVTX ranges, which knows nothing of timemark. Its argument says what it does.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxSetCurrent(void *context);
int cuCtxSynchronize(void);
int cuModuleLoadData(void **module, const char *text);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuStreamCreate(void **stream, unsigned flags);
int cuLaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared_bytes, void *stream, void **arguments, void **extra);
int cuStreamBeginCapture_v2(void *stream, int mode);
int cuStreamEndCapture(void *stream, void **graph);
int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags);
int cuGraphLaunch(void *executable, void *stream);
int cuProfilerStart(void);
int cuProfilerStop(void);

static void *spin, *stream;

static void check(int status) {
    if (status != 0) {
        exit(99);
    }
}

static void open_device(int device) {
    void *context, *module;
    check(cuInit(0) || cuDevicePrimaryCtxRetain(&context, device) || cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, ".entry spin(") || cuModuleGetFunction(&spin, module, "spin"));
    check(cuStreamCreate(&stream, 1));
}

// Each takes 100 us.
static void launch(int count) {
    uint64_t time_ns = 100000;
    void *argument = &time_ns;
    for (int i = 0; i < count; i++) {
        check(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, &argument, NULL));
    }
}

static void range(const char *name, int launches) {
    nvtxRangePushA(name);
    launch(launches);
    nvtxRangePop();
}

static void steps(void) {
    range("load", 7);
    for (int step = 0; step < 10; step++) {
        char name[32];
        snprintf(name, sizeof name, "iteration %d", step);
        nvtxRangePushA(name);
        range("forces", 3);
        nvtxRangePushW(L"größe");
        launch(1);
        nvtxRangePop();
        nvtxRangePop();
    }
}

static void graph(void) {
    void *captured, *executable;
    check(cuStreamBeginCapture_v2(stream, 0));
    range("captured", 2);
    check(cuStreamEndCapture(stream, &captured));
    check(cuGraphInstantiateWithFlags(&executable, captured, 0));
    for (int i = 0; i < 5; i++) {
        check(cuGraphLaunch(executable, stream));
    }
}

static void devices(void) {
    range("work", 2);
    check(cuCtxSynchronize() || cuDevicePrimaryCtxReset_v2(0));
    open_device(0);
    range("work", 2);
    open_device(1);
    range("work", 2);
}

static void window(void) {
    range("before", 1);
    check(cuProfilerStart());
    range("within", 4);
    check(cuProfilerStop());
    range("after", 1);
}

// The first pair is how NCCL makes a communicator.
static void payloads(void) {
    nvtxRangePushA("connect");
    nvtxRangePopPayload(NULL, NULL, 0);
    nvtxRangePushA("work");
    nvtxRangePushPayload(NULL, NULL, 0);
    launch(1);
    nvtxRangePop();
    launch(2);
    nvtxRangePop();
    nvtxRangeEndPayload(NULL, nvtxRangeStartA("request"), NULL, 0);
    nvtxRangeEnd(nvtxRangeStartPayload(NULL, NULL, 0));
}

int main(int count, char **arguments) {
    const char *task = count > 1 ? arguments[1] : "";
    if (strcmp(task, "fork") == 0) {
        nvtxRangePushA("parent");
        if (fork() != 0) {
            wait(NULL);
        }
        nvtxRangePop();
    }
    open_device(0);
    if (strcmp(task, "graph") == 0) {
        graph();
    } else if (strcmp(task, "devices") == 0) {
        devices();
    } else if (strcmp(task, "window") == 0) {
        window();
    } else if (strcmp(task, "payloads") == 0) {
        payloads();
    } else if (strcmp(task, "plain") == 0) {
        launch(count > 2 ? atoi(arguments[2]) : 25);
    } else {
        steps();
    }
    if (strcmp(task, "crash") == 0) {
        raise(SIGSEGV);
    }
    // It ends with work in flight.
    puts("done");
    return 0;
}
