// RUN: gpu-opt --lower-to-opencl %s | filecheck %s --check-prefixes=ALL,BUFFER
// RUN: gpu-opt --lower-to-opencl=precision=f16 %s | filecheck %s --check-prefixes=ALL,HALF
// RUN: gpu-opt --lower-to-opencl=target=mali %s | filecheck %s --check-prefixes=ALL,IMAGE
// RUN: gpu-opt --lower-to-opencl=target=mali,image-size=15 %s | filecheck %s --check-prefixes=ALL,BUFFER
// RUN: gpu-opt --lower-to-opencl -t opencl %s | filecheck %s --check-prefix=SOURCE

// Three intermediates of 4096 bytes, of which two are live at a time. The output stays float.
// BUFFER: opencl.buffer role outputs size 4096
// BUFFER: opencl.buffer role arena size 8192
// BUFFER-NOT: opencl.image
// In halves, each of the three has 32 bytes of flags beside the output.
// HALF: opencl.buffer role outputs size 4192
// HALF: opencl.buffer role arena size 4096
// IMAGE: opencl.program version 3 target "mali" precision "f32" needs ["images"] flush_interval 24
// IMAGE-NOT: role arena
// IMAGE-COUNT-2: opencl.image size [16, 16] channel float
// IMAGE-NOT: opencl.image

// ALL: opencl.input {{.*}} port "x", 0 : (!opencl.memory) -> tensor<1x16x16x4xf32>
// ALL: opencl.dispatch {{.*}} covers ["max_pool2d"]
// ALL: opencl.dispatch {{.*}} covers ["tanh"]

// Equal layers share one kernel and one copy of equal weights.
// ALL: %[[WEIGHTS:.*]] = opencl.data
// ALL: opencl.dispatch {{.*}}%[[WEIGHTS]], {{.*}} covers ["conv2d"]
// ALL-NOT: opencl.data
// ALL: opencl.dispatch {{.*}}%[[WEIGHTS]], {{.*}} covers ["conv2d"]
// ALL: opencl.output {{.*}} : (tensor<1x16x16x4xf32>) -> ()
// ALL-NOT: func.func

// SOURCE: // ---- "map" ----
// SOURCE: // ---- "map" ----
// SOURCE: tanh
// SOURCE: // ---- "product_fma" ----
// SOURCE: #define DST_H 16
// SOURCE: void product_fma(global const float *restrict in0,
// SOURCE-NOT: // ----

!x = tensor<1x16x16x4xf32>

func.func @main(%x: !x) -> !x {
  %v = tflgpu.constant dense<0.5> : tensor<4x1x1x4xf32>
  %w = tflgpu.constant dense<0.5> : tensor<4x1x1x4xf32>
  %a = tflgpu.max_pool2d %x window [3, 3] pads [1, 1, 1, 1] : (!x) -> !x
  %b = tflgpu.tanh %a : (!x) -> !x
  %c = tflgpu.conv2d %b, %v : (!x, tensor<4x1x1x4xf32>) -> !x
  %y = tflgpu.conv2d %c, %w : (!x, tensor<4x1x1x4xf32>) -> !x
  func.return %y : !x
}
