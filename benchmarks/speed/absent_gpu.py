"""Compile programs for an H100 that is not there, and count what they would launch. Nothing runs or is timed.

Import this before JAX, in a process of its own. `make test` installs the CUDA compiler that it loads.
"""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

COMPILER = Path(__file__).parents[2] / ".venv" / "cuda-compiler"
sys.path.append(str(COMPILER))
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={COMPILER / 'nvidia' / 'cuda_nvcc'}"

import jax  # noqa: E402
from jax.experimental import topologies  # noqa: E402
from jax.sharding import Mesh, NamedSharding, PartitionSpec  # noqa: E402

from jshadow import devices  # noqa: E402

MEMORY = 84_942_979_072
_H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.7,
    "device_memory_size": MEMORY,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 << 20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 65_536,
    "registers_per_core_limit": 65_536,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 65_535,
    "block_dim_limit_z": 65_535,
    "cuda_compute_capability": "{ major: 9 minor: 0 feature_extension: ACCELERATED_FEATURES }",
}
_LAUNCH = re.compile(r" (?:fusion|custom-call|fft|sort|copy)\(")


class Program(NamedTuple):
    launches: int  # Kernels and library calls, with loops of a known length multiplied out.
    launches_between_waits: list[int]  # For each other loop, whose every turn waits for the host.
    factorisations: int  # Places that call cuSOLVER's Cholesky.
    peak_bytes: int
    compile_seconds: float  # Of CPU time, without autotuning.


def pretend() -> Mesh:
    """Have jshadow plan and compile for the H100 from now on."""
    jax.devices()  # Loads the plugin.
    card = " ".join(f"{name}: {value}" for name, value in _H100.items())
    libraries = "runtime_version { major: 12 minor: 9 } dnn_version_info { major: 9 minor: 10 }"
    target = f'platform_name: "CUDA" gpu_device_info {{ {card} }} {libraries}'
    mesh = Mesh(topologies.get_topology_desc("H100", "cuda", target_config=target, topology="1x1x1").devices, "items")
    devices.local_mesh = lambda: mesh
    devices.working_bytes = lambda: int(0.6 * MEMORY)
    jax.default_backend = lambda: "gpu"
    return mesh


def compile_program(function: Callable, *arguments: Any, **static: Any) -> Program:
    """`function` is jitted. Of the arguments only the shapes and dtypes count."""
    placement = NamedSharding(devices.local_mesh(), PartitionSpec())
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=placement),
        jax.eval_shape(lambda *given: given, *arguments),
    )
    start = time.process_time()
    compiled = function.trace(*shapes, **static).lower(lowering_platforms=("cuda",)).compile()
    seconds, text, memory = time.process_time() - start, compiled.as_text(), compiled.memory_analysis()
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL))
    waits: list[int] = []

    def launches(computation: str) -> int:
        count = 0
        for instruction in bodies[computation].splitlines():
            if loop := re.search(r" while\(.*body=%([\w.-]+)", instruction):
                turns = re.search(r'"known_trip_count":\{"n":"(\d+)"', instruction)
                one_turn = launches(loop[1])
                if turns:
                    count += int(turns[1]) * one_turn
                else:
                    waits.append(one_turn)
            else:
                count += bool(_LAUNCH.search(instruction))
        return count

    return Program(
        launches=launches(re.search(r"^ENTRY %(\S+)", text, re.MULTILINE)[1]),
        launches_between_waits=waits,
        factorisations=len(re.findall(r'custom_call_target="[^"]*potrf', text)),
        peak_bytes=memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes,
        compile_seconds=round(seconds, 1),
    )
