"""Score a model, or a folder of predictions, against true masks. JAX is imported only if a model is scored."""

from jshadow.evaluation.scoring import evaluate

__all__ = ["evaluate"]
