// RUN: gpu-opt --remove-no-ops %s | filecheck %s

// CHECK-LABEL: @identities(
func.func @identities(%x: tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32> {
  // CHECK-NEXT: func.return %x
  %a = tflgpu.copy %x : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %b = tflgpu.reshape %a : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %c = tflgpu.broadcast %b : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %d = tflgpu.transpose %c permutation [0, 1, 2, 3] : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %e = tflgpu.slice %d starts [0, 0, 0, 0] sizes [1, 3, 5, 2] steps [-4, 1, 1, 1]
      : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %f = tflgpu.tile %e multiples [1, 1, 1, 1] : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %g = tflgpu.pad %f before [0, 0, 0, 0] after [0, 0, 0, 0] fill 3.0
      : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %h = tflgpu.concat %g axis 2 : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %i = tflgpu.resize %h method bilinear coordinates half_pixel
      : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %j = tflgpu.cast %i : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %k = tflgpu.mean %j axes [0] : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %l = tflgpu.max_pool2d %k window [1, 1] : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  %m = tflgpu.clamp %l min -inf max inf : (tensor<1x3x5x2xf32>) -> tensor<1x3x5x2xf32>
  func.return %m : tensor<1x3x5x2xf32>
}

// CHECK-LABEL: @neutral_elements(
func.func @neutral_elements(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  // CHECK-NEXT: func.return %x
  %one = tflgpu.constant dense<1.0> : tensor<2xf32>
  %zero = tflgpu.constant dense<0.0> : tensor<f32>
  %minus_zero = tflgpu.constant dense<-0.0> : tensor<f32>
  %a = tflgpu.mul %x, %one : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %b = tflgpu.mul %one, %a : (tensor<2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %c = tflgpu.div %b, %one : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %d = tflgpu.sub %c, %zero : (tensor<3x2xf32>, tensor<f32>) -> tensor<3x2xf32>
  %e = tflgpu.add %d, %minus_zero : (tensor<3x2xf32>, tensor<f32>) -> tensor<3x2xf32>
  func.return %e : tensor<3x2xf32>
}

// CHECK-LABEL: @integer_zero(
func.func @integer_zero(%x: tensor<3xi32>) -> tensor<3xi32> {
  // CHECK-NEXT: func.return %x
  %zero = tflgpu.constant dense<0> : tensor<i32>
  %y = tflgpu.add %zero, %x : (tensor<i32>, tensor<3xi32>) -> tensor<3xi32>
  func.return %y : tensor<3xi32>
}

// CHECK-LABEL: @not_neutral(
func.func @not_neutral(%x: tensor<3x1xf32>) -> tensor<3x2xf32> {
  // CHECK: tflgpu.add %x, %zero
  // CHECK-NEXT: tflgpu.sub %zero, %a
  // CHECK-NEXT: tflgpu.div %one, %b
  // CHECK-NEXT: tflgpu.mul %c, %row
  // CHECK-NEXT: tflgpu.mul %d, %mixed
  %zero = tflgpu.constant dense<0.0> : tensor<f32>
  %one = tflgpu.constant dense<1.0> : tensor<f32>
  %row = tflgpu.constant dense<1.0> : tensor<2xf32>
  %mixed = tflgpu.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %a = tflgpu.add %x, %zero : (tensor<3x1xf32>, tensor<f32>) -> tensor<3x1xf32>
  %b = tflgpu.sub %zero, %a : (tensor<f32>, tensor<3x1xf32>) -> tensor<3x1xf32>
  %c = tflgpu.div %one, %b : (tensor<f32>, tensor<3x1xf32>) -> tensor<3x1xf32>
  %d = tflgpu.mul %c, %row : (tensor<3x1xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %e = tflgpu.mul %d, %mixed : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  func.return %e : tensor<3x2xf32>
}

// CHECK-LABEL: @same_type_but_other_values(
func.func @same_type_but_other_values(%x: tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xi32> {
  // CHECK-NEXT: tflgpu.transpose
  // CHECK-NEXT: tflgpu.slice
  // CHECK-NEXT: tflgpu.max_pool2d
  // CHECK-NEXT: tflgpu.average_pool2d
  // CHECK-NEXT: tflgpu.clamp
  // CHECK-NEXT: tflgpu.cast
  // CHECK-NEXT: tflgpu.cast
  // CHECK-NEXT: tflgpu.argmax
  %a = tflgpu.transpose %x permutation [0, 2, 1, 3] : (tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %b = tflgpu.slice %a starts [0, 2, 0, 0] sizes [1, 3, 3, 2] steps [1, -1, 1, 1]
      : (tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %c = tflgpu.max_pool2d %b window [3, 3] pads [1, 1, 1, 1]
      : (tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %d = tflgpu.average_pool2d %c window [1, 1] strides [2, 2] zero_pads [1, 1, 1, 1]
      : (tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %e = tflgpu.clamp %d min -inf max 6.0 : (tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %f = tflgpu.cast %e : (tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf16>
  %g = tflgpu.cast %f : (tensor<1x3x3x2xf16>) -> tensor<1x3x3x2xi32>
  %h = tflgpu.argmax %g axes [0] : (tensor<1x3x3x2xi32>) -> tensor<1x3x3x2xi32>
  func.return %h : tensor<1x3x3x2xi32>
}

// CHECK-LABEL: @reshapes(
func.func @reshapes(%x: tensor<2x6xf32>) -> tensor<3x4xf32> {
  // CHECK-NEXT: %b = tflgpu.reshape %x : (tensor<2x6xf32>) -> tensor<3x4xf32>
  // CHECK-NEXT: func.return
  %a = tflgpu.reshape %x : (tensor<2x6xf32>) -> tensor<12xf32>
  %b = tflgpu.reshape %a : (tensor<12xf32>) -> tensor<3x4xf32>
  func.return %b : tensor<3x4xf32>
}

// CHECK-LABEL: @transposes(
func.func @transposes(%x: tensor<2x3x4xf32>) -> (tensor<4x3x2xf32>, tensor<2x3x4xf32>) {
  // CHECK-NEXT: %b = tflgpu.transpose %x permutation [2, 1, 0]
  // CHECK-NEXT: func.return %b, %x
  %a = tflgpu.transpose %x permutation [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %b = tflgpu.transpose %a permutation [1, 0, 2] : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  %back = tflgpu.transpose %a permutation [2, 0, 1] : (tensor<3x4x2xf32>) -> tensor<2x3x4xf32>
  func.return %b, %back : tensor<4x3x2xf32>, tensor<2x3x4xf32>
}

// CHECK-LABEL: @slices(
func.func @slices(%x: tensor<20xf32>) -> tensor<3xf32> {
  // CHECK-NEXT: tflgpu.slice %x starts [16] sizes [3] steps [-6]
  %a = tflgpu.slice %x starts [1] sizes [6] steps [3] : (tensor<20xf32>) -> tensor<6xf32>
  %b = tflgpu.slice %a starts [5] sizes [3] steps [-2] : (tensor<6xf32>) -> tensor<3xf32>
  func.return %b : tensor<3xf32>
}

// CHECK-LABEL: @only_axes_of_size_one_move(
func.func @only_axes_of_size_one_move(%x: tensor<1x4x1x3xf32>)
    -> (tensor<4x3x1x1xf32>, tensor<1x1x4x1x3xf32>) {
  // CHECK-NEXT: %a = tflgpu.reshape %x : (tensor<1x4x1x3xf32>) -> tensor<4x3x1x1xf32>
  // CHECK-NEXT: %b = tflgpu.reshape %x : (tensor<1x4x1x3xf32>) -> tensor<1x1x4x1x3xf32>
  %a = tflgpu.transpose %x permutation [1, 3, 2, 0] : (tensor<1x4x1x3xf32>) -> tensor<4x3x1x1xf32>
  %b = tflgpu.broadcast %x : (tensor<1x4x1x3xf32>) -> tensor<1x1x4x1x3xf32>
  func.return %a, %b : tensor<4x3x1x1xf32>, tensor<1x1x4x1x3xf32>
}
