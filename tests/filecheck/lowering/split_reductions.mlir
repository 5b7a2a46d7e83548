// RUN: gpu-opt --pool-to-mean --split-reductions --select-kernels %s | filecheck %s

!large = tensor<1x64x64x8xf32>
!small = tensor<1x7x7x8xf32>
!y = tensor<1x1x1x8xf32>

func.func @main(%large: !large, %small: !small) -> (!y, !y) {
  // CHECK: %[[ROWS:.*]] = tflgpu.mean %large axes [2] {kernel = #tflgpu.kernel<reduce,
  // CHECK-NEXT: tflgpu.mean %[[ROWS]] axes [1] {kernel = #tflgpu.kernel<reduce,
  %a = tflgpu.average_pool2d %large window [64, 64] : (!large) -> !y
  // Several threads share each sum.
  // CHECK-NEXT: tflgpu.mean %small axes [1, 2] {kernel = #tflgpu.kernel<reduce, {{.*}}splits = {{([2-9]|\d\d+)}},
  %b = tflgpu.average_pool2d %small window [7, 7] : (!small) -> !y
  func.return %a, %b : !y, !y
}
