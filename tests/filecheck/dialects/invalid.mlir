// RUN: gpu-opt --split-input-file --verify-diagnostics=all %s

func.func @main(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x2xf32> {
  // expected-error @+1 {{result must be tensor<1x4x4x3xf32>}}
  %y = tflgpu.relu %x : (tensor<1x4x4x3xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// -----

func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
  // expected-error @+1 {{does not take int32 operands}}
  %y = tflgpu.tanh %x : (tensor<3xi32>) -> tensor<3xi32>
  func.return %y : tensor<3xi32>
}

// -----

func.func @main(%x: tensor<2x3xf32>, %z: tensor<2xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{shapes [2, 3] and [2] don't broadcast}}
  %y = tflgpu.add %x, %z : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>, %z: tensor<3xf16>) -> tensor<3xf32> {
  // expected-error @+1 {{operands mix element types float32 and float16}}
  %y = tflgpu.mul %x, %z : (tensor<3xf32>, tensor<3xf16>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{min must not be above max}}
  %y = tflgpu.clamp %x min 1.0 max 0.0 : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{does not take float32 operands}}
  %y = tflgpu.select %x, %x, %x : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xi32> {
  // expected-error @+1 {{gives i8, ui8 or i16}}
  %y = tflgpu.quantize %x scale 0.5 : (tensor<3xf32>) -> tensor<3xi32>
  func.return %y : tensor<3xi32>
}

// -----

func.func @main(%x: tensor<3xi8>) -> tensor<3xf32> {
  // expected-error @+1 {{scale must be positive and finite}}
  %y = tflgpu.dequantize %x scale 0.0 : (tensor<3xi8>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{range must be [lowest, highest]}}
  %y = tflgpu.fake_quant %x scale 0.5 range [5, 1] : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>, %w: tensor<2x1x1x2xf32>) -> tensor<1x4x4x2xf32> {
  // expected-error @+1 {{don't fit an input with 3}}
  %y = tflgpu.conv2d %x, %w : (tensor<1x4x4x3xf32>, tensor<2x1x1x2xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>, %w: tensor<2x1x1x3xf32>) -> tensor<1x4x4x2xf32> {
  // expected-error @+1 {{expected 4 pads, got 2}}
  %y = tflgpu.conv2d %x, %w pads [1, 1]
      : (tensor<1x4x4x3xf32>, tensor<2x1x1x3xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>, %w: tensor<2x1x1x3xf32>, %b: tensor<3xf32>)
    -> tensor<1x4x4x2xf32> {
  // expected-error @+1 {{bias must have shape [2]}}
  %y = tflgpu.conv2d %x, %w, %b
      : (tensor<1x4x4x3xf32>, tensor<2x1x1x3xf32>, tensor<3xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>, %w: tensor<1x1x1x4xf32>) -> tensor<1x4x4x4xf32> {
  // expected-error @+1 {{a multiple of 3}}
  %y = tflgpu.depthwise_conv2d %x, %w
      : (tensor<1x4x4x3xf32>, tensor<1x1x1x4xf32>) -> tensor<1x4x4x4xf32>
  func.return %y : tensor<1x4x4x4xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>, %w: tensor<2x1x1x4xf32>) -> tensor<1x4x4x2xf32> {
  // expected-error @+1 {{weights for 4 channels}}
  %y = tflgpu.transpose_conv2d %x, %w
      : (tensor<1x4x4x3xf32>, tensor<2x1x1x4xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  // expected-error @+1 {{strides [0, 1] must be from 1}}
  %y = tflgpu.max_pool2d %x window [2, 2] strides [0, 1]
      : (tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  func.return %y : tensor<1x4x4x3xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  // expected-error @+1 {{does not fit in the padded input}}
  %y = tflgpu.average_pool2d %x window [5, 5] : (tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  func.return %y : tensor<1x4x4x3xf32>
}

// -----

func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{input must have rank 4, not 2}}
  %y = tflgpu.argmax_pool2d %x window [1, 1] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  // expected-error @+1 {{indices must be i32}}
  %y = tflgpu.max_unpool2d %x, %x window [1, 1]
      : (tensor<1x4x4x3xf32>, tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  func.return %y : tensor<1x4x4x3xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  // expected-error @+1 {{unknown method 'cubic'}}
  %y = tflgpu.resize %x method cubic : (tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  func.return %y : tensor<1x4x4x3xf32>
}

// -----

func.func @main(%x: tensor<1x4x4x3xf32>, %z: tensor<1x2x2x1xf32>) -> tensor<1x4x4x3xf32> {
  // expected-error @+1 {{warp must be [1, H, W, at least 2]}}
  %y = tflgpu.resample %x, %z : (tensor<1x4x4x3xf32>, tensor<1x2x2x1xf32>) -> tensor<1x4x4x3xf32>
  func.return %y : tensor<1x4x4x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{bias must have shape [2]}}
  %y = tflgpu.fully_connected %x, %x, %x
      : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{can't multiply shapes}}
  %y = tflgpu.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{must ascend}}
  %y = tflgpu.sum %x axes [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{takes one axis, not 2}}
  %y = tflgpu.argmax %x axes [0, 1] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{needs at least one axis}}
  %y = tflgpu.softmax %x : (tensor<f32>) -> tensor<f32>
  func.return %y : tensor<f32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{axis -1 is outside a tensor of rank 2}}
  %y = tflgpu.cumsum %x axis -1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<5xf32> {
  // expected-error @+1 {{can't reshape [2, 3] to [5]}}
  %y = tflgpu.reshape %x : (tensor<2x3xf32>) -> tensor<5xf32>
  func.return %y : tensor<5xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{can't broadcast [2, 3] to [3]}}
  %y = tflgpu.broadcast %x : (tensor<2x3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{is no permutation}}
  %y = tflgpu.transpose %x permutation [0, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{elements 1 to 3 are outside axis 0}}
  %y = tflgpu.slice %x starts [1] sizes [3] steps [1] : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{expected 1 values for multiples, got 2}}
  %y = tflgpu.tile %x multiples [1, 1] : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<6xf32> {
  // expected-error @+1 {{can't mirror 3 elements}}
  %y = tflgpu.pad %x before [3] after [0] mode reflect : (tensor<3xf32>) -> tensor<6xf32>
  func.return %y : tensor<6xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{padding must not be negative}}
  %y = tflgpu.pad %x before [-1] after [1] : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>, %z: tensor<2x2xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{can't join shapes}}
  %y = tflgpu.concat %x, %z axis 0 : (tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{does not take float32 operands}}
  %y = tflgpu.gather %x, %x axis 0 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>, %z: tensor<1x2xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{must be [2, 3] with no more channels}}
  %y = tflgpu.zero_extended_add %x, %z : (tensor<2x3xf32>, tensor<1x2xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{takes f32 boxes}}
  %y = tflgpu.suppress %x, %x max_detections 1 score_threshold 0.0 iou_threshold 0.5
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{must yield its last op's result}}
  %y = tflgpu.fused {
    %a = tflgpu.relu %x : (tensor<3xf32>) -> tensor<3xf32>
    tflgpu.yield %x : tensor<3xf32>
  } : tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{'after' expected}}
  %y = tflgpu.pad %x before [0] : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{takes no keyword here, not 'slope'}}
  %y = tflgpu.relu %x slope 2 : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main() -> tensor<2xf32> {
  // expected-error @+1 {{holds 5 bytes, but its type needs 8}}
  %y = tflgpu.constant dense<"0x00000000FF"> : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----

func.func @main() -> tensor<3xf32> {
  // expected-error @+1 {{the values don't have the shape [3]}}
  %y = tflgpu.constant dense<[1.0, 2.0]> : tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----

func.func @main() -> tensor<f16> {
  // expected-error @+1 {{out of range for float16}}
  %y = tflgpu.constant dense<1.0e6> : tensor<f16>
  func.return %y : tensor<f16>
}

// -----

func.func @main() -> tensor<i32> {
  // expected-error @+1 {{1.5 is no int32 value}}
  %y = tflgpu.constant dense<1.5> : tensor<i32>
  func.return %y : tensor<i32>
}

// -----

func.func @main() -> tensor<99xf32> {
  // expected-error @+1 {{print without --elide-constants}}
  %y = tflgpu.constant dense<elided> : tensor<99xf32>
  func.return %y : tensor<99xf32>
}

// -----

func.func @main() -> tensor<99999x99999xf32> {
  // expected-error @+1 {{above the limit}}
  %y = tflgpu.constant dense<0.0> : tensor<99999x99999xf32>
  func.return %y : tensor<99999x99999xf32>
}

// -----

func.func @main() -> tensor<f32> {
  // expected-error @+1 {{%b is used before its definition}}
  %a = tflgpu.relu %b : (tensor<f32>) -> tensor<f32>
  %b = tflgpu.relu %a : (tensor<f32>) -> tensor<f32>
  func.return %a : tensor<f32>
}

// -----

func.func @main(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  // expected-error @+1 {{shape [?, 3] must be static}}
  %y = tflgpu.relu %x : (tensor<?x3xf32>) -> tensor<?x3xf32>
  func.return %y : tensor<?x3xf32>
}

// -----

// expected-error @+1 {{does not end in a terminator}}
func.func @main(%x: tensor<3xf32>) {
  %y = tflgpu.relu %x : (tensor<3xf32>) -> tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'func.return'}}
  func.return %x : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @+1 {{belongs at the end of a tflgpu.fused}}
  tflgpu.yield %x : tensor<3xf32>
}

// -----

func.func @main() {
  // expected-error @+1 {{'func.call'}}
  func.call @missing() : () -> ()
  func.return
}

// -----

// expected-error @+1 {{format version 99 needs a newer tflgpu}}
opencl.program version 99 {
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  // expected-error @+1 {{unknown role heap}}
  %b = opencl.buffer role heap size 64 : () -> !opencl.memory
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  %arena = opencl.buffer role arena size 64 : () -> !opencl.memory
  // expected-error @+1 {{must lie within an opencl.buffer}}
  %v = opencl.view %arena offset 512 size 4 : (!opencl.memory) -> !opencl.memory
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  // expected-error @+1 {{needs a width and a height}}
  %i = opencl.image size [4] channel float : () -> !opencl.memory
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  // expected-error @+1 {{holds no data}}
  %d = opencl.data bytes "0x" : () -> !opencl.memory
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  // expected-error @+1 {{'source' expected}}
  %k = opencl.kernel entry "k" : () -> !opencl.kernel
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  %arena = opencl.buffer role arena size 64 : () -> !opencl.memory
  %view = opencl.view %arena offset 0 size 64 : (!opencl.memory) -> !opencl.memory
  %kernel = opencl.kernel entry "k" source "" : () -> !opencl.kernel
  // expected-error @+1 {{groups must be three positive sizes}}
  opencl.dispatch %kernel, %view groups [1] threads [1] : (!opencl.kernel, !opencl.memory) -> ()
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  %arena = opencl.buffer role arena size 64 : () -> !opencl.memory
  %view = opencl.view %arena offset 0 size 64 : (!opencl.memory) -> !opencl.memory
  // expected-error @+1 {{in an input buffer}}
  %x = opencl.input %view port "x", 0 : (!opencl.memory) -> tensor<4xf32>
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  %arena = opencl.buffer role arena size 64 : () -> !opencl.memory
  %view = opencl.view %arena offset 0 size 64 : (!opencl.memory) -> !opencl.memory
  // expected-error @+1 {{in an outputs buffer}}
  %y = opencl.read %view : (!opencl.memory) -> tensor<4xf32>
}

// -----

opencl.program version 1 target "generic" precision "f32" {
  %arena = opencl.buffer role input size 64 : () -> !opencl.memory
  %view = opencl.view %arena offset 0 size 64 : (!opencl.memory) -> !opencl.memory
  %x = opencl.input %view port "x", 0 : (!opencl.memory) -> tensor<4xf32>
  // expected-error @+1 {{takes a tensor on the host}}
  opencl.output %x port "y", 1 : (tensor<4xf32>) -> ()
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{takes 'mode' as a keyword}}
  %y = tflgpu.pad %x before [0] after [0] {mode = "reflect"} : (tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{has no attribute 'axis'; it takes no keyword}}
  %y = tflgpu.tanh %x {axis = 0} : (tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{'axis'}}
  %y = "tflgpu.softmax"(%x) <{axis = 0}> : (tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{did you mean 'tflgpu.relu'?}}
  %y = tflgpu.rellu %x : (tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{did you mean 'tflgpu.relu'?}}
  %y = tflgup.relu %x : (tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{did you mean 'arith.addf'?}}
  %y = arith.adf %x, %x : tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{--allow-unregistered-dialect}}
  %y = "qqq.zzz"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{%z is used before its definition}}
  %y = arith.addf %x, %z : tensor<3xf32>
  func.return
}
