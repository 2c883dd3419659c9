"""An argument is honoured or refused. The only parameters that no code reads are those listed here, with the reason."""

import ast
import functools
from pathlib import Path

import paddle

# What cannot change a result, in any function.
HINTS = set(
    """
    name
    async_load async_loader async_save blocking non_blocking use_calc_stream use_cudnn use_gpudnn use_multi_tensor
    force_cpu zero_copy in_place inplace im2col_step fuse_params fuse_matmul_bias nccl_config offload
    use_double_buffer executor build_strategy
    """.split()
)
# By the reason: functions, each with its parameters.
UNREAD = {
    "tunes speed, memory or messages": """
        autocast(cache_enabled) TensorCheckerConfig(stack_height_limit) enable_torch_proxy(silent)
        use_torch_proxy_guard(silent) Event(enable_timing interprocess) Stream(priority stream_base)
        new_group(nccl_comm_init_option) UserDefinedRoleMaker(init_gloo) Fleet.init(log_level)
        HybridCommunicateGroup(hybrid_configs) PipelineLayer(recompute_ctx use_cudagraph) recompute_hybrid(ctx)
        GroupShardedStage3.get_all_parameters(convert2cpu) fused_allreduce_gradients_with_group(bucket_size)
        register_sequence_parallel_allreduce_hooks(accumulation_steps fuse_sequence_parallel_allreduce)
        full_param(hints) load_state_dict(coordinator_rank worker_groups comm_method)
        fully_shard(reshard_after_forward enable_tensor_fusion_and_overlap) DataParallel(last_comm_buffer_size)
        group_sharded_parallel(segment_size sync_comm) DistModel.state_dict(split_fusion)
        ParallelExecutor(loss_name exec_strategy) param_guard(parameters)
        While(is_test) while_loop(is_test) dynamic_decode(is_test)
        sequence_pool(is_test) PyReader(capacity) DataLoader.from_generator(use_multiprocess)
        DataLoader(reader_buffer_size use_buffer_reader) use_pinned_memory(enabled) set_config(config)
        sample_neighbors(perm_buffer) reindex_heter_graph(value_buffer index_buffer)
        reindex_graph(value_buffer index_buffer) to_static(backend)
        unified(for_sot) sdpa_kernel(set_priority) sdp_kernel(enable_math enable_flash enable_mem_efficient)
        flash_attention_v3_varlen(num_splits pack_gqa sm_margin) multiprocess_reader(use_pipe queue_size)
        append_backward(checkpoints) CompiledProgram.with_data_parallel(loss_name hints) cond(return_names)
        Executor.run(feed_var_name fetch_var_name use_program_cache) Program.to_string(throw_on_error with_details)
        ClipGradByGlobalNorm(auto_skip_clip group_name) _ShardOptimizer(steps) exe_sequential_run_guard(value)
        get_build_directory(verbose) load(extra_cuda_cflags) BuildExtension.with_options(options)
        BuildExtension.get_export_symbols(ext)
        convert_to_mixed_precision(backend) _switch.method(more options) Print(print_tensor_layout print_tensor_lod)
        inference(cache_static_model save_model_dir memory_pool_init_size_mb switch_ir_optim switch_ir_debug enable_cinn
            trt_precision_mode trt_use_static collect_shape enable_new_ir exp_enable_use_cutlass delete_pass_lists
            skip_prune_program)
    """,
    "what is always done satisfies every value": """
        sort(stable) argsort(stable) topk(sorted) unique(sorted) isin(assume_unique) bitwise_left_shift(is_arithmetic)
        Memory.resize_(fill_zero) Data.numpy(force) SparseTensor.numpy(force) xmap_readers(order)
        softmax_with_cross_entropy(numeric_stable_mode) moe_unpermute(using_mix_precision) LocalFS.mv(test_exists)
        DataParallel(find_unused_parameters) PyLayerContext.mark_not_inplace(args) DynamicRNN.memory(need_reorder)
        PyLayerContext.set_grad_in_dtype_consistent(flag) grad(retain_graph create_graph)
        create_global_var(persistable) OpTest.check_output_with_place(equal_nan) shutdown_process_group(group)
        wait(group) save_inference_model(export_for_deployment)
    """,
    "the other arguments, or the file, imply it": """
        topk_grad(k largest sorted) put_along_axis_grad(out) masked_multihead_attention(seq_len) _Linear(group_size)
        block_multihead_attention(padding_offsets cum_offsets cu_seqlens_q cu_seqlens_k max_enc_len_this_time
            max_dec_len_this_time max_seq_len)
        GroupShardedOptimizerStage2(params) DygraphShardingOptimizer.reduce_gradients(hcg) MixPrecisionLayer(dtype)
        load_state_dict(mw_name_compatibility safetensors) load_merged_state_dict(safetensors) create_array(dtype)
        get_rank_to_read_files(rank_to_local_data_files) moe_permute(using_ue8m0_scale)
        LayerHelper.create_variable(attrs)
        LayerHelper.create_variable_for_type_inference(stop_gradient) OpTest.check_grad_with_place(no_grad_set)
        get_numeric_gradient(place scope) convert_float_to_uint16(data_format) rpn_target_assign(anchor_var)
    """,
    "chooses among things of which there is only one": """
        get_autocast_dtype(device_type) default_cuda_generator(device_id) is_float16_supported(place)
        op_support_gpu(op_type) UtilBase.all_reduce(comm_world) UtilBase.all_gather(comm_world)
        UtilBase.barrier(comm_world) PaddleCloudRoleMaker(kwargs) DataParallel(strategy) data(type)
        PipelineParallel.is_pipeline_first_stage(ignore_virtual) PipelineParallel.is_pipeline_last_stage(ignore_virtual)
        Embedding(is_distributed) embedding(is_distributed) PyReader.set_batch_generator(places) double_buffer(place)
        PyReader.set_sample_list_generator(places) PyReader.set_sample_generator(places) get_device_place(device_id)
        DataLoader.from_generator(drop_last) set_excluded_layers(main_program) reset_excluded_layers(main_program)
        _fixed.function(layout) hamming_window(layout) kaiser_window(layout) _submanifold.function(key)
    """,
    "sets up something that is not there": """
        decorate(hints) decorate_bf16(use_pure_bf16 use_bf16_guard) OptimizerWithMixedPrecision.amp_init(place scope)
        AutoMixedPrecisionLists(dtype) KLQuantizer(upsample_bins) HistQuantizer(upsample_bins)
        PostTrainingQuantization(learning_rate activation_quantize_type onnx_format optimize_model is_use_cache_file
            cache_dir)
        instance_norm(momentum) BatchNorm(do_model_average_for_mean_and_var) FusedFeedForward.forward(cache)
        QuantizedMatmul(layer weight_bits weight_quantize_type weight_pre_layer weight_quant_layer)
        FakeQuantMAOutputScaleLayer(weight_bits) Config.enable_xpu(sizes options)
        Config.enable_custom_device(device_id precision) Config.enable_tensorrt_engine(sizes options)
    """,
    "a caller passes it to every implementation of an interface": """
        enable_tensor_checker.see(operands) _Plan.apply(names) PrepareLayerInput.apply(names)
        PrepareLayerOutput.apply(names) same(group axis) summed(axis) OptimizerWrapper.minimize(loss startup_program)
        ModelAverage.minimize(loss startup_program parameters no_grad_set) Optimizer.backward(startup_program)
        _minimize.iterate(stop) scan_steps(stepped) gru(start lengths attrs) lstm(hidden cell peepholes lengths attrs)
        match_boxes(threshold) BaseQuantizer.sample_data(layer tensors) AbsmaxQuantizer.sample_data(layer)
        crf_partition(transition) Metric.update(args) Accuracy(args kwargs) Accuracy.compute(args) Accuracy.update(args)
        Precision(args kwargs) Recall(args kwargs) Auc(args kwargs) Identity(args kwargs) Initializer.forward(block)
        FakeQuantMAOutputScaleLayer(args kwargs) Decoder.finalize(sequence_lengths) BeamSearchDecoder.step(time)
        BeamSearchDecoder.finalize(sequence_lengths) AbsmaxObserverLayer(layer)
        FakeQuanterWithAbsMaxObserverLayer(layer)
    """,
}
ROOT = Path(paddle.__file__).parent


@functools.cache
def modules():
    return [ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.rglob("*.py")]


def functions(node, path=()):
    """Those that users call, by qualified name. A constructor has that of its class."""
    for child in ast.iter_child_nodes(node):
        is_named = isinstance(child, (ast.ClassDef, ast.FunctionDef))
        if isinstance(child, ast.FunctionDef):
            if child.name == "__init__":
                yield ".".join(path), child
            elif not child.name.startswith(("_", "on_")):  # callbacks and private hooks take what their caller has
                yield ".".join((*path, child.name)), child
        yield from functions(child, (*path, child.name) if is_named else path)


def shelved(function, attributes_read):
    """The values that `function` only stores, in attributes that nothing reads."""
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            target, value = node.targets[0], node.value
            is_unpacked = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
            for place, stored in zip(target.elts, value.elts) if is_unpacked else [(target, value)]:
                if isinstance(place, ast.Attribute) and attributes_read.isdisjoint(
                    [place.attr, place.attr.lstrip("_")]
                ):
                    yield stored


def unread():
    nodes = [node for module in modules() for node in ast.walk(module)]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)}
    attributes |= {node.value for node in nodes if isinstance(node, ast.Constant)}  # for `getattr`
    for name, function in (found for module in modules() for found in functions(module)):
        statements = function.body[ast.get_docstring(function) is not None :]
        names = {node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)}
        read = {node.id for node in names - set(shelved(function, attributes)) if isinstance(node.ctx, ast.Load)}
        if "locals" not in read and not (statements and isinstance(statements[0], ast.Raise)):
            given = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
            yield from ((name, parameter) for parameter in given - read - HINTS - {"self", "cls", "_"})


def test_every_unread_parameter_is_listed():
    entries = [entry.split("(") for text in UNREAD.values() for entry in text.split(")")[:-1]]
    listed = {(name.strip(), parameter) for name, parameters in entries for parameter in parameters.split()}
    assert set(unread()) == listed
