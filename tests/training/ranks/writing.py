"""Jobs of the tests of generation. They lie apart so that no rank has to import transformers."""

from fodder_core.errors import FodderError
from training.inference.ranks import open_writer
from training.inference.settings import Sampling

PROMPTS = ["The cat", "The dog lay by the door of", "A", "mat " * 20, "The house", "on the", "sat"]


def write(model, tensor_parallel=None, micro_batches=None, prompts=PROMPTS):
    """Greedy replies of many lengths and samples that share their prompt, in a batch that has to refill."""
    with open_writer(model, "cpu", "fp32", tensor_parallel, micro_batches) as writer:
        if writer is None:
            return None
        samplings = [Sampling(max_tokens=3 + 2 * at) for at in range(len(prompts))]
        samplings[1] = Sampling(max_tokens=5, temperature=1, samples=3)
        requests = list(map(writer.request, prompts, samplings))
        other = writer.write(requests[::-1], batch_size=1)
        interleaved = next(other)
        replies = [*writer.write(requests, batch_size=5), interleaved, next(other)]
        return [(reply.tokens, reply.logprob) for some in replies for reply in some]


def refusal(*arguments):
    try:
        return write(*arguments)
    except FodderError as error:
        return str(error)
