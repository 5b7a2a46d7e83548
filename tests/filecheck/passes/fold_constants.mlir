// RUN: gpu-opt --fold-constants --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @chain(
func.func @chain(%x: tensor<2x1xf32>) -> tensor<2x1xf32> {
  // CHECK-NEXT{LITERAL}: %d = tflgpu.constant dense<[[-0.5], [1.0]]> : tensor<2x1xf32>
  // CHECK-NEXT: tflgpu.add %x, %d
  %a = tflgpu.constant dense<[1, 4]> : tensor<2xi8>
  %b = tflgpu.dequantize %a scale 0.5 zero_point 2 : (tensor<2xi8>) -> tensor<2xf32>
  %d = tflgpu.reshape %b : (tensor<2xf32>) -> tensor<2x1xf32>
  %y = tflgpu.add %x, %d : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  func.return %y : tensor<2x1xf32>
}

// CHECK-LABEL: @integers_stay_exact(
func.func @integers_stay_exact() -> tensor<i64> {
  // CHECK-NEXT: dense<9007199254740993> : tensor<i64>
  %a = tflgpu.constant dense<9007199254740992> : tensor<i64>
  %b = tflgpu.constant dense<1> : tensor<i64>
  %y = tflgpu.add %a, %b : (tensor<i64>, tensor<i64>) -> tensor<i64>
  func.return %y : tensor<i64>
}

// CHECK-LABEL: @large_weights_widen(
func.func @large_weights_widen() -> tensor<300x300xf32> {
  // CHECK-NEXT: dense<1.5> : tensor<300x300xf32>
  %a = tflgpu.constant dense<1.5> : tensor<300x300xf16>
  %y = tflgpu.cast %a : (tensor<300x300xf16>) -> tensor<300x300xf32>
  func.return %y : tensor<300x300xf32>
}

// CHECK-LABEL: @growth(
func.func @growth() -> (tensor<4x300xf32>, tensor<300x300xf32>) {
  // CHECK: %small = tflgpu.constant dense<1.0> : tensor<4x300xf32>
  // CHECK-NEXT: %large = tflgpu.broadcast %a
  // REMARK: 'tflgpu.broadcast' is not folded: its 90,000 elements are more than its operands hold
  %a = tflgpu.constant dense<1.0> : tensor<300xf32>
  %small = tflgpu.broadcast %a : (tensor<300xf32>) -> tensor<4x300xf32>
  %large = tflgpu.broadcast %a : (tensor<300xf32>) -> tensor<300x300xf32>
  func.return %small, %large : tensor<4x300xf32>, tensor<300x300xf32>
}

// CHECK-LABEL: @wide_padding(
func.func @wide_padding() -> tensor<1x1x1x1xf32> {
  // CHECK: tflgpu.max_pool2d %a
  // REMARK: 'tflgpu.max_pool2d' is not folded: its padding or stride is above 64
  %a = tflgpu.constant dense<1.0> : tensor<1x1x1x1xf32>
  %y = tflgpu.max_pool2d %a window [30000, 30000] zero_pads [29999, 29999, 0, 0]
      : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  func.return %y : tensor<1x1x1x1xf32>
}
