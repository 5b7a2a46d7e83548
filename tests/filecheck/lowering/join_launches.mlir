// RUN: gpu-opt --join-launches=groups=4,threads=64 --split-input-file %s | filecheck %s
// RUN: gpu-opt --join-launches=groups=4,threads=64 --split-input-file -t opencl %s | filecheck %s --check-prefix=SOURCE
// RUN: gpu-opt --join-launches --split-input-file %s | filecheck %s --check-prefix=APART

// Most targets join nothing unless they are told to.
// APART-NOT: opencl.join

// The first two dispatches share a step, and the third waits for both. The last is not joinable.
// CHECK-LABEL: signature "steps"
// CHECK: %grid_barrier = opencl.view %outputs offset 1536 size 8
// CHECK: opencl.join {{.*}}, %grid_barrier dispatches 3 steps 2 groups 4 threads 64
// CHECK-COUNT-4: opencl.dispatch

// Its helpers get names of their own, and its local arrays lie end to end in the pool.
// SOURCE: #define twice twice_step0
// SOURCE: INLINE void step0_group(uint3 own_group, {{.*}} out, GridWait * own_wait, local float4 rows[2][8], local float parts[64]) {
// SOURCE: #undef twice
// SOURCE-NEXT: #undef INLINE
// SOURCE: step0_group({{.*}}, in, out, own_wait, (local void *)(pool + {{.*}} * 512 + 0), (local void *)(pool + {{.*}} * 512 + 256));
// SOURCE: void resident(
// SOURCE: // dispatch 0
// SOURCE-NEXT: real_barrier();
// SOURCE-NEXT: // dispatch 1
// SOURCE-NEXT: arrive(grid);
// SOURCE-NEXT: if (!await_all(grid, 1, word)) return;
// SOURCE-NEXT: // dispatch 2
opencl.program version 3 signature "steps" target "generic" precision "f32" {
  %input = opencl.buffer role input size 256 : () -> !opencl.memory
  %x = opencl.view %input offset 0 size 256 : (!opencl.memory) -> !opencl.memory
  %outputs = opencl.buffer role outputs size 1280 : () -> !opencl.memory
  %a = opencl.view %outputs offset 0 size 256 : (!opencl.memory) -> !opencl.memory
  %b = opencl.view %outputs offset 512 size 256 : (!opencl.memory) -> !opencl.memory
  %c = opencl.view %outputs offset 1024 size 256 : (!opencl.memory) -> !opencl.memory
  %double = opencl.kernel entry "double" threads 64
    parameters [["global const float *", "in"], ["global float *", "out"]]
    local_arrays [["float4", "rows", "[2][8]", 256], ["float", "parts", "[64]", 256]]
    joinable 1 symbols ["twice"] macros ["INLINE"]
    source "#define INLINE static inline\nINLINE float twice(float x) { return 2 * x; }\n"
    body "  out[get_global_id(0)] = twice(in[get_global_id(0)]);\n" : () -> !opencl.kernel
  %whole = opencl.kernel entry "whole"
    source "kernel void whole(global float *in, global float *out) {}" : () -> !opencl.kernel
  opencl.dispatch %double, %x, %a groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory) -> ()
  opencl.dispatch %double, %x, %b groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory) -> ()
  opencl.dispatch %double, %a, %c groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory) -> ()
  opencl.dispatch %whole, %c, %b groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory) -> ()
}

// -----

// If a wait ran out, this call could not be made again.
// CHECK-LABEL: signature "unrepeatable"
// CHECK-NOT: opencl.join
// CHECK: opencl.dispatch
opencl.program version 3 signature "unrepeatable" target "generic" precision "f32" repeatable 0 {
  %a = opencl.temporary size 256 : () -> !opencl.memory
  %k = opencl.kernel entry "k" threads 64 parameters [["global float *", "out"]] joinable 1
    source "" body "  *out = 0;\n" : () -> !opencl.kernel
  opencl.dispatch %k, %a groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory) -> ()
  opencl.dispatch %k, %a groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory) -> ()
}

// -----

// Plain C has no barrier for a part of a group.
// CHECK-LABEL: signature "smaller_groups"
// CHECK-NOT: opencl.join
// CHECK: opencl.dispatch
opencl.program version 3 signature "smaller_groups" target "generic" precision "f32" {
  %a = opencl.temporary size 256 : () -> !opencl.memory
  %k = opencl.kernel entry "k" threads 32 parameters [["global float *", "out"]] joinable 1
    source "" body "  *out = 0;\n" : () -> !opencl.kernel
  opencl.dispatch %k, %a groups [1, 1, 1] threads [32, 1, 1] : (!opencl.kernel, !opencl.memory) -> ()
  opencl.dispatch %k, %a groups [1, 1, 1] threads [32, 1, 1] : (!opencl.kernel, !opencl.memory) -> ()
}

// -----

// Five waves of groups are better as a launch.
// CHECK-LABEL: signature "long"
// CHECK-NOT: opencl.join
// CHECK: opencl.dispatch
opencl.program version 3 signature "long" target "generic" precision "f32" {
  %a = opencl.temporary size 256 : () -> !opencl.memory
  %k = opencl.kernel entry "k" threads 64 parameters [["global float *", "out"]] joinable 1
    source "" body "  *out = 0;\n" : () -> !opencl.kernel
  opencl.dispatch %k, %a groups [17, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory) -> ()
  opencl.dispatch %k, %a groups [17, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory) -> ()
}
