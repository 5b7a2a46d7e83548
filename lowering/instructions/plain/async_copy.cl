// Copies from global to local memory that go on while the thread does. They complete in batches.
#pragma symbols copy_async

// 16 bytes, or zeros without a read.
INLINE void copy_async(local void *to, global const void *from, bool exists) {
  *(local uint4 *)to = exists ? *(global const uint4 *)from : (uint4)(0);
}
#define copy_async_through_cache copy_async
#define COMMIT_COPIES
#define AWAIT_COPIES(pending_batches)
#define HIDE_COUNT(count)
