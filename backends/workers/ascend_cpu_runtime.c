/* What MLIR's lowering for the host calls, for ascend_cpu.py. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Each allocation starts with the address of the one before it. */
enum { kHeader = 64 };
static void *last;

/* On-chip memory starts out as garbage, so this does too. */
void *_mlir_memref_to_llvm_alloc(size_t size) {
  char *block = malloc(kHeader + size);
  memset(block + kHeader, 0x5a, size);
  *(void **)block = last;
  last = block;
  return block + kHeader;
}

void _mlir_memref_to_llvm_free(void *data) { (void)data; }

void release_all(void) {
  while (last != NULL) {
    void *block = last;
    last = *(void **)block;
    free(block);
  }
}

struct memref {
  char *allocated, *data;
  int64_t offset;
  int64_t sizes_then_strides[];
};

struct unranked {
  int64_t rank;
  struct memref *of;
};

static void copy(int64_t bytes, int64_t rank, int64_t axis, const struct memref *from, int64_t at,
                 const struct memref *to, int64_t into) {
  if (axis == rank) {
    memcpy(to->data + into * bytes, from->data + at * bytes, bytes);
    return;
  }
  for (int64_t i = 0; i < from->sizes_then_strides[axis]; ++i) {
    copy(bytes, rank, axis + 1, from, at + i * from->sizes_then_strides[rank + axis], to,
         into + i * to->sizes_then_strides[rank + axis]);
  }
}

void memrefCopy(int64_t bytes, const struct unranked *from, const struct unranked *to) {
  copy(bytes, from->rank, 0, from->of, from->of->offset, to->of, to->of->offset);
}

/* Older C libraries lack it. A bf16 is returned in the low bits of a float's register. */
float __truncsfbf2(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits = value != value ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  memcpy(&value, &bits, sizeof bits);
  return value;
}
