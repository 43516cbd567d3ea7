"""What recovery, the solver and training would launch on an H100, by its compiler. It prints one JSON object.

python -m benchmarks.speed.gpu_programs [loo semantic paper solver training] [--every N]
"""

import json
from functools import partial
from typing import Any

from benchmarks.speed.absent_gpu import Program, compile_program, pretend

# isort: split
import jax
import numpy as np
import typer
from flax import nnx

from jshadow import devices, lssvm
from jshadow.clustering import descriptors
from jshadow.detection import predictors
from jshadow.lssvm import scheduling
from jshadow.lssvm.clusters import REGS, SCALES, Cluster
from jshadow.models import dinov2, semantic
from jshadow.models.pretrained import random_weights
from jshadow.models.saved import open_finished
from jshadow.recovery.driver import batch_length
from jshadow.recovery.paper import cluster, describe
from jshadow.recovery.paper import method as paper
from jshadow.recovery.semantic import crossfit
from jshadow.recovery.semantic import method as stages
from jshadow.recovery.semantic.canvas import SIDE, Marks
from jshadow.recovery.semantic.evidence import Case
from jshadow.recovery.semantic.features import FEATURES, LAYERS
from jshadow.recovery.semantic.refiner import EMBEDDING, SET_NAMES
from jshadow.recovery.semantic.scores import Models
from jshadow.recovery.semantic.stages import Context
from jshadow.recovery.semantic.weights import load_refiner
from jshadow.recovery.settings import DEFAULTS, Method
from jshadow.regions.canvas import Canvas
from jshadow.regions.textons import LOCATIONS, WORDS
from jshadow.regions.texture import mr8_transfers
from jshadow.throughput.presets import PRESETS
from jshadow.throughput.solver import cluster_sizes
from jshadow.training.loop import network_loss
from jshadow.training.recipes import RECIPES
from jshadow.training.sampling import crop_side

SHAPE = PRESETS["paper"]


def rows(length: int, dtype: str, *shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((length, *shape), dtype)


def backbone(depth: int) -> dinov2.Dinov2:
    return dinov2.Dinov2(random_weights(dinov2.weight_shapes(depth=depth)), "bfloat16", depth)


def per_photo(programs: dict[str, Program], length: int, planned_bytes: int) -> dict[str, Any]:
    return {
        "batch": length,
        "launches_a_photo": sum(program.launches for program in programs.values()) / length,
        "bytes_a_photo": max(program.peak_bytes for program in programs.values()) // length,
        "planned_bytes_a_photo": planned_bytes,
        "programs": {name: program._asdict() for name, program in programs.items()},
    }


def loo() -> dict[str, Any]:
    return compile_program(jax.jit(lssvm.loo_errors), rows(4096, "f4", 4096), rows(4096, "f4"), 0.3)._asdict()


def semantic_stages() -> dict[str, Any]:
    settings, programs = DEFAULTS[Method.SEMANTIC], {}
    length = batch_length(SHAPE.photos, stages.photo_bytes(settings))
    batch = partial(rows, length)

    def stage(function: Any, *arguments: Any) -> Any:
        programs[function.__name__] = compile_program(function, *arguments)
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), function.eval_shape(*arguments))

    photo, marks = batch("u1", SIDE, SIDE, 3), Marks(batch("u1", 1, SIDE, SIDE), batch("u1", SIDE, SIDE))
    features = stage(crossfit.embed_batch, photo, backbone(max(LAYERS)))
    stage(crossfit.moments_batch, (features, marks))
    scores = stage(crossfit.predict_batch, (features, Models(batch("f4", FEATURES, 1), batch("f4", 1))))
    case, refiner = Case(photo, marks, scores.levels, features.affinity, marks.shares, batch("bool")), load_refiner()
    stage(stages.survey_batch, case, refiner)
    stage(stages.refine_batch, case, refiner, Context(rows(1, "f4", EMBEDDING), rows(1, "f4", len(SET_NAMES))))
    return per_photo(programs, length, stages.photo_bytes(settings))


def paper_stages() -> dict[str, Any]:
    settings = DEFAULTS[Method.PAPER]
    canvas, length = (
        Canvas.for_superpixels(settings.superpixels),
        batch_length(SHAPE.photos, paper.photo_bytes(settings)),
    )
    photos, squares = rows(length, "u1", *canvas.shape, 3), rows(length, "u1", descriptors.SIDE, descriptors.SIDE, 3)
    programs = {
        "gist": compile_program(cluster.gist_batch, squares, *descriptors.gist_transfers()),
        "superpixels": compile_program(describe.cluster_batch, photos, canvas=canvas),
        "samples": compile_program(describe.sample_batch, (photos, rows(length, "i4", LOCATIONS, 2))),
        "textons": compile_program(describe.texton_batch, photos, mr8_transfers(canvas.shape), rows(2, "f4", WORDS, 8)),
    }
    return per_photo(programs, length, paper.photo_bytes(settings))


def solver(every: int) -> dict[str, Any]:
    """Each program that the paper's 224 clusters need, with a search over three γ."""
    sizes = (cluster_sizes(SHAPE.photos, SHAPE.clusters) * SHAPE.regions).tolist()
    batches = scheduling.plan_batches(sizes, 4, describe.BINS, devices.working_bytes())
    shapes, programs = sorted({(batch.length, batch.size) for batch in batches}), {}
    for length, size in shapes[::every]:
        flags = rows(length, "bool", size)
        clusters = Cluster(rows(length, "f2", size, describe.BINS), rows(length, "u1", size), None, flags, flags)
        shared = rows(2, "i4", size + 1), np.float32(SCALES), np.float32(REGS)
        program = compile_program(scheduling.solve_batch, clusters, *shared, distance=lssvm.chi2_distances)
        planned = length * scheduling.cluster_bytes(size, bins=describe.BINS)
        programs[f"{length} x {size}"] = {**program._asdict(), "planned_bytes": planned}
    seconds = sum(program["compile_seconds"] for program in programs.values())
    return {"batches": len(batches), "shapes": len(shapes), "compile_seconds": seconds, "programs": programs}


def training() -> dict[str, Any]:
    """The semantic model's loss and gradient, under the `gpu` recipe."""
    network = semantic.Semantic(backbone(max(semantic.LAYERS)), np.random.default_rng(0))
    graph, parameters, frozen = nnx.split(network, nnx.Param, ...)
    side = crop_side(RECIPES["gpu"].semantic_size, semantic.STRIDE)
    crops = rows(RECIPES["gpu"].schedules["semantic"].batch, "u1", side, side, 4)
    step = jax.value_and_grad(lambda trained, frozen, crops: network_loss(nnx.merge(graph, trained, frozen), crops))
    return compile_program(jax.jit(step), parameters, frozen, crops)._asdict()


def detection() -> dict[str, Any]:
    """The shipped detector's one program, for a batch of one device."""
    network = semantic.merge_adapters(semantic.Semantic(backbone(max(semantic.LAYERS)), np.random.default_rng(0)))
    side = semantic.view_side(open_finished("shipped").config["size"])
    return compile_program(
        predictors.forward, network, rows(predictors.ACCELERATOR_BATCH, "u1", side, side, 3)
    )._asdict()


def main(parts: list[str] = typer.Argument(None), every: int = 1) -> None:  # noqa: B008
    """--every N is a quick check: it compiles every N-th program of the solver, and one block of the detector."""
    pretend()
    semantic.LAYERS = semantic.LAYERS if every == 1 else (1,)  # The blocks are all alike.
    measures = {
        "loo": loo,
        "semantic": semantic_stages,
        "paper": paper_stages,
        "solver": partial(solver, every),
        "detection": detection,
        "training": training,
    }
    print(json.dumps({part: measures[part]() for part in parts or measures}, indent=1))


if __name__ == "__main__":
    typer.run(main)
