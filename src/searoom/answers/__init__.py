"""Around the planner: filling a call's arguments, and wording, grounding and judging the answer."""

from searoom.answers.arguments import Arguments
from searoom.answers.chooser import ToolChooser
from searoom.answers.critics import Critic, Critique, ModelCritic, RuleCritic
from searoom.answers.evaluator import Evaluator
from searoom.answers.extractors import Extractor, ModelExtractor, PatternExtractor
from searoom.answers.grounded import Grounded
from searoom.answers.grounding import Citation, ground
from searoom.answers.renderers import ModelRenderer, Renderer, TemplateRenderer

__all__ = [
    "Arguments",
    "Citation",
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
    "RuleCritic",
    "TemplateRenderer",
    "ToolChooser",
    "ground",
]
