"""How the model is split among the ranks: by stages, tokens, tensors and FSDP2 (section 3.3.2 of the paper)."""

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, PrepareModuleInput, RowwiseParallel, parallelize_module

from training.model.llama import Block, Home, Llama
from training.parallelism.cluster import Cluster


def split_model(model: Llama, cluster: Cluster, stages: list[range], compiled: bool) -> None:
    """Keep this rank's stages. Their weights are sharded, and repeated over "replicate" alone."""
    mesh, weight_mesh = cluster.mesh, cluster.weight_mesh
    if mesh and weight_mesh:
        _split_tokens(model, cluster, mesh)
        if len(stages) > 1:
            _keep_own_stages(model, stages, mesh["pipeline"])
        if cluster.degree("tensor") > 1:
            _split_tensors(model, weight_mesh["tensor"])
    if compiled:
        model.compile_kernels()
    if weight_mesh is None:
        return
    shards = weight_mesh["replicate", "shard"] if cluster.degree("replicate") > 1 else weight_mesh["shard"]
    # The rotary angles among a block's inputs must stay in fp32.
    policy = MixedPrecisionPolicy(param_dtype=model.dtype, reduce_dtype=torch.float32, cast_forward_inputs=False)
    for block in _own_blocks(model):
        # A pipeline would gather the weights again for each micro-batch.
        fully_shard(block, mesh=shards, mp_policy=policy, reshard_after_forward=len(stages) == 1)
    fully_shard(model, mesh=shards, mp_policy=policy, reshard_after_forward=False)


def _own_blocks(model: Llama) -> list[Block]:
    return [block for block in model.layers if isinstance(block, Block)]


def _split_tokens(model: Llama, cluster: Cluster, mesh: DeviceMesh) -> None:
    model.context_rank, model.context_ranks = cluster.index("context"), cluster.degree("context")
    model.token_slice = model.context_rank * cluster.degree("tensor") + cluster.index("tensor")
    model.token_slices = model.context_ranks * cluster.degree("tensor")
    model.slice_groups = [mesh.get_group(name) for name in ("tensor", "context") if cluster.degree(name) > 1]
    if model.context_ranks > 1:
        for block in _own_blocks(model):
            block.self_attn.context = mesh["context"]


def _keep_own_stages(model: Llama, stages: list[range], mesh: DeviceMesh) -> None:
    """The last rank has all that follows the layers, and a copy of tied embeddings. Weights keep their names."""
    rank, last = mesh.get_local_rank(), mesh.size() - 1
    owners = {name: last for name, _ in model.named_children() if name != "layers"} | {"embed_tokens": 0}
    owners |= {f"layers.{layer}": stage % mesh.size() for stage, layers in enumerate(stages) for layer in layers}
    model.stages, model.stage_group = stages, mesh.get_group()
    for name, weight in model.named_parameters():
        model.homes[name] = Home(weight.shape, next(owners[part] for part in owners if name.startswith(f"{part}.")))
    if rank == last and model.architecture.tied_embeddings:
        owners["embed_tokens"] = last
    for name, owner in owners.items():
        if owner != rank:
            model.set_submodule(name, torch.nn.Identity())


def _split_tensors(model: Llama, mesh: DeviceMesh) -> None:
    """Megatron's split by heads and FFN columns, with the tokens split between blocks (sequence parallelism)."""
    trained = {name: weight.requires_grad for name, weight in model.named_parameters()}
    gather_tokens = PrepareModuleInput(input_layouts=Shard(0), desired_input_layouts=Replicate())
    columns, rows = ColwiseParallel(), RowwiseParallel(output_layouts=Shard(0))
    plan = {"self_attn": gather_tokens, "mlp": gather_tokens, "self_attn.o_proj": rows, "mlp.down_proj": rows}
    plan |= dict.fromkeys(("self_attn.[qkv]_proj", "mlp.gate_proj", "mlp.up_proj"), columns)
    for block in _own_blocks(model):
        parallelize_module(block, mesh, plan)
    # The rest is applied whole by each rank, to its own tokens: norms, embeddings, adapters and any other head.
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if name != "weight" or not isinstance(weight, DTensor):
                # FSDP and DTensor disagree on where rows lie that are split unevenly here and then split again, as
                # those of a vocabulary of 50,257 would be. The model's width always divides.
                evenly = Shard(weight.ndim - 1 if len(weight) % mesh.size() else 0)
                split = distribute_tensor(torch.empty(weight.shape, dtype=weight.dtype, device="meta"), mesh, [evenly])
                module.register_parameter(name, torch.nn.Parameter(split))
    for name, weight in model.named_parameters():
        weight.requires_grad_(trained[name])
