// The same vendor's rules choose otherwise on a card and on a small GPU.
// RUN: gpu-opt --set-target=target=amd,compute-units=48,max-threads=1024 --fuse-blocks --select-kernels %s | filecheck %s --check-prefix=CARD
// RUN: gpu-opt --set-target=target=amd,compute-units=2,float-gflops=64,local-gbps=32,memory-gbps=8 --fuse-blocks --select-kernels %s | filecheck %s --check-prefix=SMALL
// RUN: not gpu-opt --set-target=float-gflops=0 %s 2>&1 | filecheck %s --check-prefix=ZERO

// The card repeats some work to save a launch, and splits sums to keep its units busy.
// CARD: kernel<block,
// CARD: kernel<product_fma, {{.*}} splits = 2,

// SMALL: kernel<product_fma, {{.*}} splits = 1,
// SMALL-NEXT: kernel<depthwise,
// SMALL-NEXT: kernel<product_fma, {{.*}} splits = 1,
// SMALL: kernel<product_fma, {{.*}} splits = 1,

// ZERO: error: a target's float_gflops must be positive

!image = tensor<1x56x56x24xf32>
!wide = tensor<1x56x56x144xf32>
!deep = tensor<1x28x28x384xf32>
!narrow = tensor<1x28x28x64xf32>
func.func @main(%x: !image, %y: !deep) -> (!image, !narrow) {
  %up = tflgpu.constant dense<0.5> : tensor<144x1x1x24xf32>
  %taps = tflgpu.constant dense<0.5> : tensor<1x3x3x144xf32>
  %down = tflgpu.constant dense<0.5> : tensor<24x1x1x144xf32>
  %a = tflgpu.conv2d %x, %up : (!image, tensor<144x1x1x24xf32>) -> !wide
  %b = tflgpu.depthwise_conv2d %a, %taps pads [1, 1, 1, 1] : (!wide, tensor<1x3x3x144xf32>) -> !wide
  %c = tflgpu.conv2d %b, %down : (!wide, tensor<24x1x1x144xf32>) -> !image
  %long = tflgpu.constant dense<0.5> : tensor<64x1x1x384xf32>
  %d = tflgpu.conv2d %y, %long : (!deep, tensor<64x1x1x384xf32>) -> !narrow
  func.return %c, %d : !image, !narrow
}
