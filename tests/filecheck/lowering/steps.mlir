// Each step of the lowering prints, and the next one resumes from that text with no options.
// RUN: gpu-opt --set-target=target=nvidia,precision=f16,ptx=true --legalize %s > %t.legal
// RUN: filecheck %s --check-prefix=LEGAL < %t.legal
// RUN: gpu-opt --keep-floats --select-kernels --assign-storage %t.legal > %t.stored
// RUN: filecheck %s --check-prefix=STORED < %t.stored
// RUN: gpu-opt --emit-opencl %t.stored > %t.emitted
// RUN: filecheck %s --check-prefix=EMITTED < %t.emitted
// RUN: gpu-opt --plan-memory %t.emitted > %t.planned
// RUN: filecheck %s --check-prefix=PLANNED < %t.planned
// RUN: gpu-opt -t opencl %t.planned | filecheck %s --check-prefix=SOURCE
// RUN: gpu-opt --join-launches %t.planned > %t.joined
// RUN: filecheck %s --check-prefix=JOINED < %t.joined
// RUN: gpu-opt --lower-to-opencl=target=nvidia,precision=f16,ptx=true %s | gpu-opt | diff - %t.joined
// RUN: not gpu-opt --lower-to-opencl %t.joined 2>&1 | filecheck %s --check-prefix=TWICE
// RUN: not gpu-opt --assign-storage %s 2>&1 | filecheck %s --check-prefix=EARLY

// LEGAL: tflgpu.target = #tflgpu.target<"nvidia", precision = "f16", images = true, half = false, ptx = true,
// LEGAL: %[[COPY:.*]] = tflgpu.copy %x
// LEGAL-NEXT: func.return %y, %[[COPY]]

// STORED: tflgpu.storage = [#tflgpu.storage<input 0, 8192 of f32, offset 0, pitch 32>]
// STORED: tflgpu.conv2d {{.*}}<product_mma, {{.*}} storage = [#tflgpu.storage<arena {{[0-9]+}}, 8192 of f16, offset 0, pitch 32>]
// STORED: tflgpu.neg {{.*}} storage = [#tflgpu.storage<arena {{[0-9]+}}, 8192 of f32,
// STORED: tflgpu.softmax {{.*}} storage = [#tflgpu.storage<outputs {{[0-9]+}}, 8192 of f32,

// EMITTED: opencl.program version 3 target "nvidia" precision "f16" needs ["ptx"]
// EMITTED-DAG: opencl.temporary size 16384
// EMITTED-DAG: opencl.temporary size 32768
// EMITTED-DAG: opencl.temporary size 32768
// EMITTED-NOT: role arena

// Two of the three are live at a time.
// PLANNED: opencl.buffer role arena size 65536
// PLANNED-NOT: opencl.temporary

// SOURCE: // ---- "product_mma" ----
// SOURCE: #define PARAMETERS global const float *restrict in0,
// SOURCE: mma.sync.aligned.m16n8k16
// SOURCE: // ---- "map" ----
// SOURCE: tanh(v0)

// The copy depends on nothing, so it shares the first step.
// JOINED: opencl.join {{.*}} dispatches 5 steps 4 groups 20 threads 512
// JOINED-COUNT-5: opencl.dispatch

// TWICE: error: 'opencl.program' is already lowered
// EARLY: error: 'func.func' has ops with no kernel: run --legalize and --select-kernels first

!x = tensor<1x16x16x32xf32>

func.func @main(%x: !x) -> (!x, !x) {
  %w = tflgpu.constant dense<0.01> : tensor<32x3x3x32xf32>
  %a = tflgpu.conv2d %x, %w pads [1, 1, 1, 1] {kernel = #tflgpu.kernel<product_mma>} : (!x, tensor<32x3x3x32xf32>) -> !x
  %b = tflgpu.tanh %a : (!x) -> !x
  %c = tflgpu.neg %b : (!x) -> !x
  %y = tflgpu.softmax %c : (!x) -> !x
  func.return %y, %x : !x, !x
}
