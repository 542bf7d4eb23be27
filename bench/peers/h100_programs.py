"""Compiles a workload's training steps for an H100 that needn't be there, and counts what XLA made of them.

Usage: KERAS_BACKEND=jax|tahr python h100_programs.py WORKLOAD [mixed_bfloat16]
It needs Keras, JAX, the CUDA plugin and nvidia-cuda-nvcc. Nothing runs on a GPU.
"""

import collections
import math
import os
import re
import sys
import tempfile
from pathlib import Path

DUMPS = tempfile.TemporaryDirectory()
os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 --xla_dump_hlo_as_text --xla_dump_to={DUMPS.name}"
os.environ["JAX_PLATFORMS"] = os.environ["TAHR_DEVICE"] = "cpu"

import keras  # noqa: E402
import keras_workloads  # noqa: E402

DESCRIPTION = Path(__file__).parents[2] / "tahr/backends/pjrt/described_gpus.cpp"
# Smaller arguments are counters, seeds and metrics.
LEAST_WEIGHT = 1024


def compile_with_tahr(model, x, y):
    import tahr

    return tahr.check(model, x, y, device="gpu:1", batch_size=len(y)).compiled_bytes


def compile_with_jax(model, x, y):
    import jax
    from jax.experimental import topologies

    h100 = re.search(r'R"\((.*?)\)"', DESCRIPTION.read_text(), re.DOTALL)[1]
    (gpu,) = topologies.get_topology_desc("", "cuda", target_config=h100, topology="1x1x1").devices
    place = jax.sharding.make_single_device_sharding(gpu)
    data = keras.tree.map_structure(keras.ops.convert_to_tensor, (x, y))
    model._symbolic_build(data_batch=data)
    groups = model.trainable_variables, model.non_trainable_variables, model.optimizer.variables
    state = tuple([each.value for each in group] for group in (*groups, model.metrics_variables))
    shapes = jax.tree.map(lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=place), (state, data))
    plan = jax.jit(model.train_step, donate_argnums=0).lower(*shapes).compile().memory_analysis()
    return plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes + plan.temp_size_in_bytes


def counts_in(program):
    counts = collections.Counter({"copies of weights": 0})
    for dtype in re.findall(r'= \((\w+)\[.*"__cudnn\$conv', program):
        counts[f"cuDNN {dtype}"] += 1
    types = dict(re.findall(r"(%[\w.-]+) = \(?(\w+)\[", program))
    for operand in re.findall(r" dot\((%[\w.-]+)", program) + re.findall(r'call\((%[\w.-]+).*"__cublas', program):
        counts[f"products {types.get(operand)}"] += 1
    entry = program[program.index("\nENTRY") :]
    arguments = set(re.findall(r"(%[\w.-]+) = \S+ parameter\(", entry))
    for sizes, operand in re.findall(r"= \w+\[([\d,]+)\]\S* copy\((%[\w.-]+)\)", entry):
        counts["copies of weights"] += operand in arguments and math.prod(map(int, sizes.split(","))) >= LEAST_WEIGHT
    counts["loops"] = program.count(" while(")
    counts["trips to the host"] = len(re.findall(r"infeed\(|outfeed\(| send\(| recv\(|S\(5\)", program))
    counts["kernels"] = len(re.findall(r" (?:fusion|custom-call)\(", entry))
    return counts


def main(workload, policy="float32"):
    keras.mixed_precision.set_global_policy(policy)
    compile_step = {"tahr": compile_with_tahr, "jax": compile_with_jax}[keras.backend.backend()]
    planned = []
    keras.Model.train_on_batch = lambda model, x, y: planned.append(compile_step(model, x, y))
    getattr(keras_workloads, workload)()()
    programs = Path(DUMPS.name).glob("*train_step*gpu_after_optimizations.txt")
    counts = collections.Counter()
    for program in programs:
        counts.update(counts_in(program.read_text()))
    listed = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
    print(f"{workload} {policy} {keras.backend.backend()}: {max(planned) / 2**20:.0f} MiB, {listed}")


main(*sys.argv[1:])
