#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
#map3 = affine_map<(d0, d1, d2, d3) -> ()>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
#map5 = affine_map<(d0, d1) -> (d0, d1)>
#map6 = affine_map<(d0, d1) -> (d1)>
#map7 = affine_map<(d0, d1) -> (d0)>
#map8 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @main(%arg0: tensor<2x3x16x16xf32>) -> tensor<2x5xf32> {
    %c0_i64 = arith.constant 0 : i64
    %c1_i64 = arith.constant 1 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %c4_i64 = arith.constant 4 : i64
    %c5_i64 = arith.constant 5 : i64
    %cst_2 = arith.constant dense<6.000000e+00> : tensor<f32>
    %cst_3 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_4 = arith.constant dense_resource<torch_tensor_5_torch.float32> : tensor<5xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_5_8_torch.float32> : tensor<5x8xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_8_1_3_3_torch.float32> : tensor<8x1x3x3xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_8_2_3_3_torch.float32> : tensor<8x2x3x3xf32>
    %cst_10 = arith.constant dense_resource<torch_tensor_4_torch.float32_4> : tensor<4xf32>
    %cst_11 = arith.constant dense_resource<torch_tensor_4_torch.float32_3> : tensor<4xf32>
    %cst_12 = arith.constant 1.000000e-05 : f64
    %cst_13 = arith.constant dense_resource<torch_tensor_4_torch.float32_2> : tensor<4xf32>
    %cst_14 = arith.constant dense_resource<torch_tensor_4_torch.float32_1> : tensor<4xf32>
    %cst_15 = arith.constant dense_resource<torch_tensor_4_3_3_3_torch.float32> : tensor<4x3x3x3xf32>
    %cst_16 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %cst_17 = arith.constant 4.000000e+00 : f32
    %cst_18 = arith.constant 3.000000e+00 : f32
    %cst_19 = arith.constant 6.000000e+00 : f32
    %c2_i64 = arith.constant 2 : i64
    %cst_20 = arith.constant 1.600000e+01 : f32
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<2x3x16x16xf32> to tensor<2x3x18x18xf32>
    %0 = tensor.empty() : tensor<2x4x16x16xf32>
    %broadcasted = linalg.broadcast ins(%cst_16 : tensor<4xf32>) outs(%0 : tensor<2x4x16x16xf32>) dimensions = [0, 2, 3] 
    %1 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_15 : tensor<2x3x18x18xf32>, tensor<4x3x3x3xf32>) outs(%broadcasted : tensor<2x4x16x16xf32>) -> tensor<2x4x16x16xf32>
    %2 = tensor.empty() : tensor<4xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_13 : tensor<4xf32>) outs(%2 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.truncf %cst_12 : f64 to f32
      %53 = arith.addf %in, %52 : f32
      linalg.yield %53 : f32
    } -> tensor<4xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%3 : tensor<4xf32>) outs(%2 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = math.sqrt %in : f32
      linalg.yield %52 : f32
    } -> tensor<4xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%4 : tensor<4xf32>) outs(%2 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.cmpf one, %in, %cst : f32
      cf.assert %52, "unimplemented: tensor with zero element"
      %53 = arith.divf %cst_0, %in : f32
      linalg.yield %53 : f32
    } -> tensor<4xf32>
    %expanded = tensor.expand_shape %cst_14 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %expanded_21 = tensor.expand_shape %5 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%1, %expanded : tensor<2x4x16x16xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<2x4x16x16xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.subf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x4x16x16xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %expanded_21 : tensor<2x4x16x16xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<2x4x16x16xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.mulf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x4x16x16xf32>
    %expanded_22 = tensor.expand_shape %cst_11 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7, %expanded_22 : tensor<2x4x16x16xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<2x4x16x16xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.mulf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x4x16x16xf32>
    %expanded_23 = tensor.expand_shape %cst_10 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8, %expanded_23 : tensor<2x4x16x16xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<2x4x16x16xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.addf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x4x16x16xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<2x4x16x16xf32>) outs(%0 : tensor<2x4x16x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.cmpf ugt, %in, %cst : f32
      %53 = arith.select %52, %in, %cst : f32
      linalg.yield %53 : f32
    } -> tensor<2x4x16x16xf32>
    %padded_24 = tensor.pad %10 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst_1 : f32
    } : tensor<2x4x16x16xf32> to tensor<2x4x18x18xf32>
    %11 = tensor.empty() : tensor<2x4x8x8xf32>
    %12 = linalg.fill ins(%cst_1 : f32) outs(%11 : tensor<2x4x8x8xf32>) -> tensor<2x4x8x8xf32>
    %13 = tensor.empty() : tensor<3x3xf32>
    %14 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded_24, %13 : tensor<2x4x18x18xf32>, tensor<3x3xf32>) outs(%12 : tensor<2x4x8x8xf32>) -> tensor<2x4x8x8xf32>
    %padded_25 = tensor.pad %14 low[0, 0, 2, 2] high[0, 0, 2, 2] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<2x4x8x8xf32> to tensor<2x4x12x12xf32>
    %15 = tensor.empty() : tensor<2x8x8x8xf32>
    %broadcasted_26 = linalg.broadcast ins(%cst_8 : tensor<8xf32>) outs(%15 : tensor<2x8x8x8xf32>) dimensions = [0, 2, 3] 
    %expanded_27 = tensor.expand_shape %padded_25 [[0], [1, 2], [3], [4]] output_shape [2, 2, 2, 12, 12] : tensor<2x4x12x12xf32> into tensor<2x2x2x12x12xf32>
    %expanded_28 = tensor.expand_shape %cst_9 [[0, 1], [2], [3], [4]] output_shape [2, 4, 2, 3, 3] : tensor<8x2x3x3xf32> into tensor<2x4x2x3x3xf32>
    %expanded_29 = tensor.expand_shape %broadcasted_26 [[0], [1, 2], [3], [4]] output_shape [2, 2, 4, 8, 8] : tensor<2x8x8x8xf32> into tensor<2x2x4x8x8xf32>
    %16 = linalg.conv_2d_ngchw_gfchw {dilations = dense<2> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%expanded_27, %expanded_28 : tensor<2x2x2x12x12xf32>, tensor<2x4x2x3x3xf32>) outs(%expanded_29 : tensor<2x2x4x8x8xf32>) -> tensor<2x2x4x8x8xf32>
    %collapsed = tensor.collapse_shape %16 [[0], [1, 2], [3], [4]] : tensor<2x2x4x8x8xf32> into tensor<2x8x8x8xf32>
    %17 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed, %cst_3 : tensor<2x8x8x8xf32>, tensor<f32>) outs(%15 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.cmpf ogt, %in, %in_36 : f32
      %53 = arith.select %52, %in, %in_36 : f32
      linalg.yield %53 : f32
    } -> tensor<2x8x8x8xf32>
    %18 = linalg.generic {indexing_maps = [#map3, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_2, %17 : tensor<f32>, tensor<2x8x8x8xf32>) outs(%15 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.cmpf olt, %in, %in_36 : f32
      %53 = arith.select %52, %in, %in_36 : f32
      linalg.yield %53 : f32
    } -> tensor<2x8x8x8xf32>
    %19 = tensor.empty() : tensor<2x8x4x4xf32>
    %20 = linalg.fill ins(%cst : f32) outs(%19 : tensor<2x8x4x4xf32>) -> tensor<2x8x4x4xf32>
    %21 = tensor.empty() : tensor<2x2xf32>
    %22 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%18, %21 : tensor<2x8x8x8xf32>, tensor<2x2xf32>) outs(%20 : tensor<2x8x4x4xf32>) -> tensor<2x8x4x4xf32>
    %23 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22 : tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.divf %in, %cst_17 : f32
      linalg.yield %52 : f32
    } -> tensor<2x8x4x4xf32>
    %padded_30 = tensor.pad %23 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<2x8x4x4xf32> to tensor<2x8x6x6xf32>
    %broadcasted_31 = linalg.broadcast ins(%cst_6 : tensor<8xf32>) outs(%19 : tensor<2x8x4x4xf32>) dimensions = [0, 2, 3] 
    %collapsed_32 = tensor.collapse_shape %cst_7 [[0, 1], [2], [3]] : tensor<8x1x3x3xf32> into tensor<8x3x3xf32>
    %24 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_30, %collapsed_32 : tensor<2x8x6x6xf32>, tensor<8x3x3xf32>) outs(%broadcasted_31 : tensor<2x8x4x4xf32>) -> tensor<2x8x4x4xf32>
    %25 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%24 : tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.addf %in, %cst_18 : f32
      linalg.yield %52 : f32
    } -> tensor<2x8x4x4xf32>
    %26 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25 : tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.cmpf ult, %in, %cst : f32
      %53 = arith.select %52, %cst, %in : f32
      linalg.yield %53 : f32
    } -> tensor<2x8x4x4xf32>
    %27 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26 : tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.cmpf ugt, %in, %cst_19 : f32
      %53 = arith.select %52, %cst_19, %in : f32
      linalg.yield %53 : f32
    } -> tensor<2x8x4x4xf32>
    %28 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%24, %27 : tensor<2x8x4x4xf32>, tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.mulf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x8x4x4xf32>
    %29 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28 : tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.divf %in, %cst_19 : f32
      linalg.yield %52 : f32
    } -> tensor<2x8x4x4xf32>
    %padded_33 = tensor.pad %29 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<2x8x4x4xf32> to tensor<2x8x6x6xf32>
    %30 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_33, %13 : tensor<2x8x6x6xf32>, tensor<3x3xf32>) outs(%20 : tensor<2x8x4x4xf32>) -> tensor<2x8x4x4xf32>
    %31 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%30 : tensor<2x8x4x4xf32>) outs(%19 : tensor<2x8x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = linalg.index 2 : index
      %53 = arith.index_cast %52 : index to i64
      %54 = arith.subi %53, %c1_i64 : i64
      %55 = arith.addi %53, %c2_i64 : i64
      %56 = arith.minsi %55, %c5_i64 : i64
      %57 = arith.minsi %56, %c4_i64 : i64
      %58 = arith.subi %c1_i64, %53 : i64
      %59 = arith.maxsi %58, %c0_i64 : i64
      %60 = arith.subi %57, %54 : i64
      %61 = arith.subi %60, %59 : i64
      %62 = arith.maxsi %61, %c0_i64 : i64
      %63 = linalg.index 3 : index
      %64 = arith.index_cast %63 : index to i64
      %65 = arith.subi %64, %c1_i64 : i64
      %66 = arith.addi %64, %c2_i64 : i64
      %67 = arith.minsi %66, %c5_i64 : i64
      %68 = arith.minsi %67, %c4_i64 : i64
      %69 = arith.subi %c1_i64, %64 : i64
      %70 = arith.maxsi %69, %c0_i64 : i64
      %71 = arith.subi %68, %65 : i64
      %72 = arith.subi %71, %70 : i64
      %73 = arith.maxsi %72, %c0_i64 : i64
      %74 = arith.muli %62, %73 : i64
      %75 = arith.sitofp %74 : i64 to f32
      %76 = arith.divf %in, %75 : f32
      linalg.yield %76 : f32
    } -> tensor<2x8x4x4xf32>
    %32 = tensor.empty() : tensor<2x8x1x1xf32>
    %33 = linalg.fill ins(%cst : f32) outs(%32 : tensor<2x8x1x1xf32>) -> tensor<2x8x1x1xf32>
    %34 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%31 : tensor<2x8x4x4xf32>) outs(%33 : tensor<2x8x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.addf %in, %out : f32
      linalg.yield %52 : f32
    } -> tensor<2x8x1x1xf32>
    %35 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34 : tensor<2x8x1x1xf32>) outs(%32 : tensor<2x8x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.divf %in, %cst_20 : f32
      linalg.yield %52 : f32
    } -> tensor<2x8x1x1xf32>
    %collapsed_34 = tensor.collapse_shape %35 [[0], [1, 2, 3]] : tensor<2x8x1x1xf32> into tensor<2x8xf32>
    %36 = tensor.empty() : tensor<8x5xf32>
    %transposed = linalg.transpose ins(%cst_5 : tensor<5x8xf32>) outs(%36 : tensor<8x5xf32>) permutation = [1, 0] 
    %37 = tensor.empty() : tensor<2x5xf32>
    %38 = linalg.fill ins(%cst : f32) outs(%37 : tensor<2x5xf32>) -> tensor<2x5xf32>
    %39 = linalg.matmul ins(%collapsed_34, %transposed : tensor<2x8xf32>, tensor<8x5xf32>) outs(%38 : tensor<2x5xf32>) -> tensor<2x5xf32>
    %40 = linalg.generic {indexing_maps = [#map5, #map6, #map5], iterator_types = ["parallel", "parallel"]} ins(%39, %cst_4 : tensor<2x5xf32>, tensor<5xf32>) outs(%37 : tensor<2x5xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.addf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x5xf32>
    %41 = tensor.empty() : tensor<2xi64>
    %42 = linalg.fill ins(%c0_i64 : i64) outs(%41 : tensor<2xi64>) -> tensor<2xi64>
    %43 = tensor.empty() : tensor<2xf32>
    %44 = linalg.fill ins(%cst_1 : f32) outs(%43 : tensor<2xf32>) -> tensor<2xf32>
    %45:2 = linalg.generic {indexing_maps = [#map5, #map7, #map7], iterator_types = ["parallel", "reduction"]} ins(%40 : tensor<2x5xf32>) outs(%44, %42 : tensor<2xf32>, tensor<2xi64>) {
    ^bb0(%in: f32, %out: f32, %out_36: i64):
      %52 = linalg.index 1 : index
      %53 = arith.index_cast %52 : index to i64
      %54 = arith.maximumf %in, %out : f32
      %55 = arith.cmpf ogt, %in, %out : f32
      %56 = arith.select %55, %53, %out_36 : i64
      linalg.yield %54, %56 : f32, i64
    } -> (tensor<2xf32>, tensor<2xi64>)
    %expanded_35 = tensor.expand_shape %45#0 [[0, 1]] output_shape [2, 1] : tensor<2xf32> into tensor<2x1xf32>
    %46 = linalg.generic {indexing_maps = [#map5, #map8, #map5], iterator_types = ["parallel", "parallel"]} ins(%40, %expanded_35 : tensor<2x5xf32>, tensor<2x1xf32>) outs(%37 : tensor<2x5xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.subf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x5xf32>
    %47 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%46 : tensor<2x5xf32>) outs(%37 : tensor<2x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = math.exp %in : f32
      linalg.yield %52 : f32
    } -> tensor<2x5xf32>
    %48 = tensor.empty() : tensor<2x1xf32>
    %49 = linalg.fill ins(%cst : f32) outs(%48 : tensor<2x1xf32>) -> tensor<2x1xf32>
    %50 = linalg.generic {indexing_maps = [#map5, #map8], iterator_types = ["parallel", "reduction"]} ins(%47 : tensor<2x5xf32>) outs(%49 : tensor<2x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %52 = arith.addf %in, %out : f32
      linalg.yield %52 : f32
    } -> tensor<2x1xf32>
    %51 = linalg.generic {indexing_maps = [#map5, #map8, #map5], iterator_types = ["parallel", "parallel"]} ins(%47, %50 : tensor<2x5xf32>, tensor<2x1xf32>) outs(%37 : tensor<2x5xf32>) {
    ^bb0(%in: f32, %in_36: f32, %out: f32):
      %52 = arith.divf %in, %in_36 : f32
      linalg.yield %52 : f32
    } -> tensor<2x5xf32>
    return %51 : tensor<2x5xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_5_torch.float32: "0x04000000D389EF3DF3F5B43EAAC63B3E8C0F613EE06BFDBD",
      torch_tensor_5_8_torch.float32: "0x0400000005DE59BE50BDA23E0EEC2E3E315C453ED2EA62BED6BCCF3D96D5FDBDCE708D3E784A82BD39F20C3EA99C803D33091A3EB90FF6BD0A85303E9DDF7CBE5789A33DD2F374BE1695B2BE5E5E91BECBE88E3E36E0433ECFD5A93EB804913E93A8A1BE031177BE20FF69BD9E1E6BBEFC657B3E1EDA88BEA2A330BE98E1AEBEBD8B4DBE63E2943E1E36943E9994813E1CC58B3EBFF5A03ECF68B9BD3A4C1F3E9046A13E",
      torch_tensor_8_torch.float32_1: "0x04000000C7E1803ED799AA3EE63A953E8339843EF6819CBD8093EFBD2C208C3EB8463F3E",
      torch_tensor_8_1_3_3_torch.float32: "0x04000000769EF73DB0FBE3BD1BC5BEBD20AEC93D3F4B8C3E9B9CB93D138021BEFE7320BE2C5CA1BE207D933DE08C3FBE8B2998BE52A7953E6BAA5DBE8B521BBD6094C33D2BFD2D3C4EAD65BE1EF489BE1009883E40545E3DDA968D3E8BDBE4BD4B15C93D101C9CBD2BDF72BC18E34FBEE6E0E63D00D6D73DAB51E1BB808899BD766852BE1B0C6C3EC6187EBE1ED50B3E908CE5BDB3AE24BE8046753DD84E31BE2B4A9D3D0B10863DB86F7DBE7653633D4362113E3E1C073ECBDD2BBD12E98BBEC07852BD6B18ED3DE616F9BD4E90013EB350633E4E3A32BE566F573B18240D3E1606D63CC018E43CA07B2A3D522B86BE2B99D63CF05C6C3E43CA993E769E483E76F5363D53681F3E3E0D26BEF36D8DBE87C292BE3C42AA3EBEAC583EEEF06BBE4E8B053E",
      torch_tensor_8_torch.float32: "0x0400000002396FBE66E5D93D01D5E7BD941121BE1E0C0BBE59C50A3E87A2FF3D973F393E",
      torch_tensor_8_2_3_3_torch.float32: "0x0400000060E012BE86005B3E4367253EB6884BBE314870BD8A402E3CB5DB0C3D08FA643DAA6EBD3DB851673C3888EBBDBE6AE43D028667BE1F0E0FBE75AD71BD7523EBBDF6DEA8BDBBD245BEEB5C4DBD475E4E3DB93C1DBEAD2E46BCF2C62C3E857EC6BC27A7D63B0493A6BCE862433D3577193E63A0643ECB46193E4D26653ED8A48BBC6ED158BE81D8E4BDBA57243E0345C8BAEFEEEFBDD2F438BE5DE061BE86B54BBE74D343BDE05C043E187D023E41C668BE348E163EA4DD3CBE6B1A4CBDA2BAC3BD33F539BD718E3DBD669558BE0B6650BE2D1217BD60C3473B6A49DBBDEED6B53DBF3C59BE2D4F82BC8341543E9BE5C4BDB2F2593E77D1AE3D32D159BE10B5183EE3CFDEBC1D7DD7BDED00413E890A43BE3331CF3CD7214ABD8B5B2C3E87BF863DDDF2E73DEC79AA3DBD2968BD5B094BBD4AE646BE6EC7023E44A23F3ED724253EDE3F2ABEC33B2C3C6C242ABE48DD04BE2BA40CBE70F7A43D3ED40FBE4981A8BBD774223CED951B3EBD7236BE2CB225BEE0250CBE70EF283E3385ADBD6C954B3EF78DAE3DAE7FF43CB6F9E5BA56D93EBD7342F23CC9735CBD0D13D9BAAF5DF63CD6CA3CBEFF01FDBD4FE5423ECBDF43BE0DA68ABC04C36E3E2E60AE3DF0ACDA3B092A51BEC120EF3D5BEA2BBEC60689BDB9F5A1BD0EF80EBDAAF6283B2713473E440CF13C022F583E73A4133E329718BE4880D83DA69D2ABE8F96CCBD78FA8D3DC6639F3D0A13353E08659BBDEED3C539C483F83DA06A69BE7A7F2E3ED49547BEE8E5543BF02324BD113CFEBD9A34FF3C9995473EA41B8DBD224B0FBE2887B2BD",
      torch_tensor_4_torch.float32_4: "0x0400000000000000000000000000000000000000",
      torch_tensor_4_torch.float32_3: "0x040000000000803F0000803F0000803F0000803F",
      torch_tensor_4_torch.float32_2: "0x040000000000803F0000803F0000803F0000803F",
      torch_tensor_4_torch.float32_1: "0x0400000000000000000000000000000000000000",
      torch_tensor_4_3_3_3_torch.float32: "0x040000008BDABCBAC56ED33D543222BEDB0711BECCCD97BDC461533D56E479BBFC401C3ED7E88BBC6E96503D293A6EBD9CF21ABDFC443CBEE48302BE0379A2BDB69AE93B09D19B3DDD7DEC3DE29905BEE2A1ABBD58288F3DC5A4233E2D3A22BD0E78133E221DFEBC43D2A63CF270323EA2D036BEEC1FF8BD619047BD88A299BD87442A3EDB78FFBD416FB5BD28AE09BE299138BEFD12E6BD6966293E1CDFAF3D1C07BF3D9AD3253C6511CABD395D053D8F0038BE34650EBE9A30CBBD2EADF83D6317E73D54CCAEBDFC8AE3BB3613FC3DA8E9433E206D9C3D15FBD43CCB21043EBA11E8BDF4E3123DE2C918BEF29508BEE89ACBBD3456B23DB1819E3DF077E9BDC6246E3DE15ED83DF6FCC6BCD7C7F03BADA5363D8C83F43D72393D3EAEDD17BE887090BD6AE69A3D0448233EA57D2B3E94E22D3ED9E01C3D215E2BBEE807913C2093F6BDC0A837BE1F182F3EE0D7153EEC9444BE0C8B133DFCCA04BD34B801BD566BB4BD7091973DFF72E9BDCD7C903D9451C73D76130D3E5D5F933DC90B43BE0CADFFBD86CCC43DB5FC243DF5BA19BEC5F3E2BD7664393EDEC9043E9FDAABBDA06546BD3ABA3BBE7BB262BB8C6714BEAA0218BE",
      torch_tensor_4_torch.float32: "0x0400000015BC2DBC1BB6EC3C4F69A1BD5EDFE93D"
    }
  }
#-}
