// RUN: gpu-opt --set-target=target=nvidia,ptx=true --join-launches -t opencl %s | filecheck %s
// RUN: gpu-opt --join-launches=groups=4,threads=64 -t opencl %s | filecheck %s --check-prefix=PLAIN

// A step waits between its prologue and its body.
// CHECK: INLINE void step0_group(
// CHECK-NEXT: const float early = *scale;
// CHECK-NEXT: if (!await_inputs(own_wait)) return;
// CHECK-NEXT: *out = early * *in;

// The second dispatch's prologue reads an older tensor. The third's reads what the second writes.
// CHECK: void resident(
// CHECK: step0({{.*}}, grid, 0, {{.*}} // dispatch 0
// CHECK-NEXT: arrive(grid);
// CHECK-NEXT: if (!step0({{.*}}, grid, 1, {{.*}})) return; // dispatch 1
// CHECK-NEXT: arrive(grid);
// CHECK-NEXT: if (!await_all(grid, 2, 0)) return;
// CHECK-NEXT: step0({{.*}}, grid, 0, {{.*}} // dispatch 2

// In plain C, every wait comes first.
// PLAIN: void resident(
// PLAIN: if (!await_all(grid, 1, word)) return;
// PLAIN-NEXT: // dispatch 1
opencl.program version 3 target "nvidia" precision "f32" {
  %x = opencl.temporary size 4 : () -> !opencl.memory
  %outputs = opencl.buffer role outputs size 1028 : () -> !opencl.memory
  %a = opencl.view %outputs offset 0 size 4 : (!opencl.memory) -> !opencl.memory
  %b = opencl.view %outputs offset 512 size 4 : (!opencl.memory) -> !opencl.memory
  %c = opencl.view %outputs offset 1024 size 4 : (!opencl.memory) -> !opencl.memory
  %k = opencl.kernel entry "k" threads 64 joinable 1 source ""
    parameters [["global float *", "scale"], ["global float *", "in"], ["global float *", "out"]]
    prologue "  const float early = *scale;\n" prologue_reads ["scale"]
    body "  *out = early * *in;\n" : () -> !opencl.kernel
  opencl.dispatch %k, %x, %x, %a groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory, !opencl.memory) -> ()
  opencl.dispatch %k, %x, %a, %b groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory, !opencl.memory) -> ()
  opencl.dispatch %k, %b, %x, %c groups [1, 1, 1] threads [64, 1, 1] : (!opencl.kernel, !opencl.memory, !opencl.memory, !opencl.memory) -> ()
}
