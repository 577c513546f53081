"""What the driver is given, as a library that was compiled with NVIDIA's own header reads it."""

import ctypes
import importlib.util
import subprocess
from pathlib import Path

import triton

DRIVER = r"""
#include <cuda.h>
#include <stdio.h>
#include <string.h>
CUresult cuModuleLoadData(CUmodule* module, const void* image) { *module = (CUmodule)7; printf("load %s\n", (char*)image); return 0; }
CUresult cuModuleGetFunction(CUfunction* f, CUmodule module, const char* name) { *f = (CUfunction)(1L << 40); printf("get %ld %s\n", (long)module, name); return 0; }
CUresult cuDriverGetVersion(int* version) { *version = 13010; return 0; }
CUresult cuFuncSetCacheConfig(CUfunction f, CUfunc_cache cache) { return cache != CU_FUNC_CACHE_PREFER_SHARED; }
CUresult cuFuncSetAttribute(CUfunction f, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) printf("shared %d\n", value);
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) printf("large clusters\n");
  return 0;
}
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
    const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2, CUtensorMapFloatOOBfill fill) {
  memset(map, -1, 16);
  sprintf((char*)map + 16, "%lx %lux%lux%lu by %lu,%lu in %ux%ux%u", (long)address, sizes[0], sizes[1], sizes[2], strides[0], strides[1], box[0], box[1], box[2]);
  return (long)map % 64 || type != CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 || rank != 3 || steps[2] != 1 || interleave ||
      swizzle != CU_TENSOR_MAP_SWIZZLE_128B || l2 != CU_TENSOR_MAP_L2_PROMOTION_L2_128B || fill;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction f, void** params, void** extra) {
  printf("%ux%ux%u of %ux%ux%u, %u, %lx\n", c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ, c->sharedMemBytes, (long)c->hStream);
  for (CUlaunchAttribute* a = c->attrs; a < c->attrs + c->numAttrs; ++a) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) printf("cooperative %d\n", a->value.cooperative);
    if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) printf("cluster %ux%u\n", a->value.clusterDim.x, a->value.clusterDim.z);
    if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE && a->value.clusterSchedulingPolicyPreference == CU_CLUSTER_SCHEDULING_POLICY_SPREAD) printf("spread\n");
  }
  printf("%lx %s; %d %ld %ld %ld\n", ~((long*)params[0])[1], (char*)params[0] + 16, *(int*)params[1], *(long*)params[2], *(long*)params[3], *(long*)params[4]);
  fflush(stdout);
  return (long)f != 1L << 40 || extra;
}
"""  # noqa: E501

MAP = {"sizes": [2, 3, 64], "strides": [512, 128, 2], "box": [1, 2, 32], "element_type": 10, "swizzle": 3}
LAUNCH = {
    "cubin": b"code".hex(),
    "entry": "matmul",
    "grid": [5, 6, 7],
    "cluster": [16, 1, 1],
    "threads": 256,
    "shared": 100_000,
    "is_cooperative": True,
    "scratch": [128, 0],
    "arguments": [
        {"bits": 0x7F00_0000_0000, "map": MAP | {"fills_with_nan": False}},
        {"bits": 2**64 - 3, "followed_by": [2**40]},
    ],
}


def test_a_launch_with_a_descriptor_clusters_and_scratch_memory(tmp_path, capfd):
    headers = Path(triton.__path__[0], "backends/nvidia/include")
    command = ["cc", "-shared", "-fPIC", "-I", headers, "-x", "c", "-", "-o", tmp_path / "driver.so"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    spec = importlib.util.spec_from_file_location("machine_code", Path(__file__).with_name("tridiff_machine_code.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module._driver = lambda: ctypes.CDLL(tmp_path / "driver.so")
    module.MachineCode(LAUNCH, 0x55_0000_0000, allocate=lambda size: size).launch()
    assert capfd.readouterr().out.splitlines() == [
        "load code",
        "get 7 matmul",
        "shared 100000",
        "large clusters",
        "80x6x7 of 256x1x1, 100000, 5500000000",
        "cooperative 1",
        "cluster 16x1",
        "spread",
        f"200000 7f0000000000 64x3x2 by 128,512 in 32x2x1; -3 {2**40} {128 * 80 * 6 * 7} 0",
    ]
