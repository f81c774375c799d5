"""Around the planner: filling a call's arguments, and wording, grounding and judging the answer."""

from searoom.answers.arguments import Arguments
from searoom.answers.chooser import ToolChooser
from searoom.answers.critics import Checks, Critic, Critique, ModelCritic
from searoom.answers.evaluator import Evaluator
from searoom.answers.extractors import Extractor, ModelExtractor, PatternExtractor
from searoom.answers.grounded import Grounded
from searoom.answers.grounding import ground
from searoom.answers.renderers import ModelRenderer, Renderer, TemplateRenderer

__all__ = [
    "Arguments",
    "Checks",
    "Critic",
    "Critique",
    "Evaluator",
    "Extractor",
    "Grounded",
    "ModelCritic",
    "ModelExtractor",
    "ModelRenderer",
    "PatternExtractor",
    "Renderer",
    "TemplateRenderer",
    "ToolChooser",
    "ground",
]
