builtin.module attributes {tflgpu.target = #tflgpu.target<"generic", precision = "f32", images = false, half = false, ptx = false, wide_vectors = true, lanes = 4, compute_units = 8, max_threads = 64, local_bytes = 16384, constant_bytes = 65536, image_size = 2048, read_images = 16, subgroups = false, hopper = false>} {
  func.func @main(%x: tensor<1x4x4x8xf32>) -> tensor<1x16x16xf32> {
    %filter = tflgpu.constant dense<0.25> : tensor<8x1x1x8xf32>
    %sums = tflgpu.conv2d %x, %filter {kernel = #tflgpu.kernel<conv_tiled, rows = 2, slices = 1, row_threads = 32, slice_threads = 2, steps = 2, splits = 1>} : (tensor<1x4x4x8xf32>, tensor<8x1x1x8xf32>) -> tensor<1x4x4x8xf32>
    %rounded = tflgpu.fake_quant %sums range [-128, 127] scale 0.5 zero_point -3 {kernel = #tflgpu.kernel<map, lanes = 4, span = 1, threads = 64>} : (tensor<1x4x4x8xf32>) -> tensor<1x4x4x8xf32>
    %rows = tflgpu.reshape %rounded {kernel = #tflgpu.kernel<view>} : (tensor<1x4x4x8xf32>) -> tensor<1x16x8xf32>
    %columns = tflgpu.reshape %x {kernel = #tflgpu.kernel<view>} : (tensor<1x4x4x8xf32>) -> tensor<1x8x16xf32>
    %y = tflgpu.matmul %rows, %columns {kernel = #tflgpu.kernel<matmul, lanes = 4, rows = 4, threads = 64>} : (tensor<1x16x8xf32>, tensor<1x8x16xf32>) -> tensor<1x16x16xf32>
    func.return %y : tensor<1x16x16xf32>
  }
}
