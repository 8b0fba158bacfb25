"""The summaries of experiments and of a training run, with figures that are easy to check."""

import math

from fodder.experiments.comparison import compare
from fodder.experiments.jobs import Result
from fodder.experiments.summaries import ComparisonSummary, MixSweepSummary, ScalingSweepSummary
from training.outputs.records import MetricsLog, RunSummary, StepMetrics, write_summary

TARGETS = {"web": 1.0}
STEPS, SPIKE = 4000, 1234


def result(name, loss, seed=0, tokens=1000):
    status, losses = ("finished", {"web": loss}) if loss else ("diverged", {})
    return Result(name=name, status=status, seed=seed, params=100, tokens=tokens, weights=TARGETS, losses=losses)


def compared(**losses):
    """The fields of an experiment with these arms, of which the first is the reference."""
    arms = {arm: [result(arm, loss, seed) for seed, loss in enumerate(some)] for arm, some in losses.items()}
    runs = [result("too_fast", None), *(run for some in arms.values() for run in some)]
    comparison = compare(arms, next(iter(arms)), TARGETS)
    return {"settings": {}, "targets": TARGETS, "warnings": ["<b>Careful</b>"], "runs": runs, "comparison": comparison}


def ablation():
    arms = compared(raw=[3.0, 3.1, 3.2], curated=[2.5, 2.6, 2.7])
    return ComparisonSummary(kind="ablation", params=100, tokens=1000, epochs={"raw": 1, "curated": 2.5}, **arms)


def mix_sweep():
    def mix(web, loss):
        return {"weights": {"web": web, "code": 1 - web}, "epochs": {"web": web, "code": 10 - 10 * web}} | {
            "losses": {"web": loss},
            "loss": loss,
        }

    natural = mix(0.9, 2.2) | {"gain": 0.2, "interval": (0.1, 0.3), "allowed": True}
    return MixSweepSummary(
        unique_tokens={"web": 10_000, "code": 1000},
        trusted=True,
        score={"spearman": 0.9, "error": 0.1},
        held_out=[{"tokens": 1000, "observed": loss, "predicted": 3.0} for loss in (2.8, 3.0, 3.4)],
        optimum=mix(0.75, 2.0) | {"targets": TARGETS, "baselines": {"natural": natural}, "warnings": []},
        confirm_params=100,
        confirm_tokens=1000,
        predicted={"optimized": mix(0.75, 2.2), "natural": mix(0.9, 2.4)},
        **compared(optimized=[2.0], natural=[2.5]),
    )


def scaling_sweep():
    """The best token count is the root of the FLOPs."""
    budgets = [
        {
            "flops": flops,
            "tokens": flops**0.5,
            "params": flops**0.5 / 6,
            "loss": 2 + 1000 / flops**0.25,
            "curvature": 0.1,
        }
        for flops in (1e12, 1e13, 1e14)
    ]
    runs = [
        (best["flops"], result(f"{best['flops']}-{factor}", best["loss"] + 0.1 * math.log(factor) ** 2, 0, tokens))
        for best in budgets
        for factor in (0.25, 1, 4)
        if (tokens := round(factor * best["tokens"]))
    ]
    return ScalingSweepSummary(
        settings={},
        targets=TARGETS,
        warnings=[],
        runs=[run for _, run in runs],
        run_budgets={run.name: flops for flops, run in runs},
        budgets=budgets,
        constants={"A": 1, "alpha": 0.5, "E": 2, "K": 1000, "gamma": 0.25},
        intervals={"alpha": (0.4, 0.6)},
        prediction={"flops": 1e16, "params": 1e8 / 6, "tokens": 1e8, "loss": 2.1},
    )


def write_training_run(folder):
    """It is killed in the middle of a line. Its loss falls from 5 to 3, but for one step at 9."""
    shape = {"layers": 2, "width": 32, "ffn_width": 48, "heads": 4, "kv_heads": 2}
    phase = {"steps": STEPS // 2, "tokens": 50 * STEPS, "sequence_length": 50, "batch_tokens": 100}
    summary = RunSummary(
        planned_steps=STEPS,
        planned_tokens=100 * STEPS,
        peak_rate=0.01,
        params=100,
        architecture=shape | {"vocab_size": 64, "context_length": 50, "rope_base": 500_000},
        phases=[phase | {"stage": stage, "kind": stage} for stage in ("main", "anneal")],
        sources={"web": {"unique_tokens": 1000, "planned_tokens": 5000, "drawn_tokens": 2500, "epochs": 2.5}},
        objective="pretraining",
        fingerprint="0" * 64,
        tokenizer={"sha256": "0" * 64, "vocab_size": 64, "eos_id": 0},
        settings={},
    )
    write_summary(folder, summary)
    log = MetricsLog(folder, 0, tensorboard=False)
    constant = {"stage": "main", "learning_rate": 0.01, "gradient_norm": 1, "sequence_length": 50, "batch_tokens": 100}
    constant |= {"tokens_per_second": 1000, "mfu": None, "seconds_left": 1}
    for step in range(1, STEPS + 1):
        loss, validation = 9 if step == SPIKE else 5 - 2 * step / STEPS, {} if step % 1000 else {"web": 1e4 / step}
        log.write(StepMetrics(step=step, tokens=100 * step, loss=loss, validation=validation, **constant))
    log.close()
    with (folder / "metrics.jsonl").open("a") as file:
        file.write('{"step": 40')
