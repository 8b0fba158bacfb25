# The options of each command, and the rows of docs/settings.md, at commit 79d0a8a. Users' programs rely on them.
options:
  demo: >-
    --output
  curate: >-
    --output --config --set --skip --benchmarks --languages --limit --against --workers --runner --estimate
  extract: >-
    --url --set
  report: ""
  explain: ""
  score: >-
    --output --config --set
  annotate: >-
    --output --model --endpoint --rubric --sample --concurrency --max-tokens --config --set
  tokenize: >-
    --output --tokenizer --set --workers --runner
  train: >-
    --output --model --config --set --start-from --stop-at --dry-run --gpus
  eval: >-
    --recipe --text --benchmarks --needle --max-tokens --limit --device --json
  ablate: >-
    --output --size --tokens --tokenizer --target --text --benchmark --seeds --config --set --device --workers
    --job-list --dry-run
  job: >-
    --device
  classifier train: >-
    --output --text --label --classes --credit --licence --base --method --epochs --learning-rate --max-tokens
  classifier eval: >-
    --text --label --classes --positive --held-out --config --set
  tokenizer train: >-
    --output --vocab-size --extend --new-tokens --set
  scaling fit: >-
    --law --output --where --loss --first-step --base --draws --plot
  scaling predict: >-
    --flops --params --tokens --unique-tokens --json
  scaling sweep: >-
    --output --flops --budgets --sizes --target --text --benchmark --config --set --device --workers --job-list
    --dry-run
  mix plan: >-
    --output --tokens --mix --by --sequence-length --max-epochs --downsample --recent --long-context
    --long-context-length --anneal --config --set
  mix export: >-
    --format --output
  mix fit: >-
    --output --where --plot
  mix predict: >-
    --output --params --tokens
  mix optimize: >-
    --output --tokens --params --target --min --max --max-epochs --sequence-length --sizes --config --set --json
  mix sweep: >-
    --output --tokens --params --by --proxy --confirm --mixes --rounds --target --text --benchmark --min --max
    --max-epochs --seeds --config --set --device --workers --job-list --dry-run
  mix anneal: >-
    --output --checkpoint --size --tokens --anneal-tokens --share --target --text --benchmark --seeds --config --set
    --device --workers --job-list --dry-run
settings:
  curate: >-
    skip filters input.text_field input.html_field input.url_field input.date_field input.date_format
    input.max_record_bytes input.max_damaged_share input.split_bytes safety.block_lists safety.allow_lists
    safety.categories safety.honor_opt_outs safety.dirty_words.enabled safety.dirty_words.lists
    safety.dirty_words.built_in safety.dirty_words.max_density safety.dirty_words.min_terms extract.extractor
    extract.comments extract.max_bytes extract.max_elements extract.max_depth language.model language.keep
    language.min_score url_dedup.tracking_parameters minhash.shingle_words minhash.bands minhash.band_size
    minhash.max_edges_in_memory line_dedup.max_count line_dedup.bucket_documents heuristics.rule_sets
    heuristics.published heuristics.limits heuristics.reasoning heuristics.code heuristics.languages
    heuristics.max_line_repetition decontamination.benchmarks decontamination.fields decontamination.min_overlap
    decontamination.report_threshold quality.encoder quality.models quality.models.*.path quality.models.*.label
    quality.models.*.languages quality.models.*.min_score quality.min_score.general quality.min_score.reasoning
    quality.min_score.code quality.min_score.multilingual quality.min_score_by_language quality.min_wikipedia_score
    quality.encoder_margin quality.min_code_score quality.min_reasoning_score pii.email pii.phone pii.card pii.iban
    pii.ip pii.ssn pii.secret pii.name pii.name_model pii.phone_regions pii.sites.enabled pii.sites.min_pages
    pii.sites.min_share pii.sites.min_values pii.sites.min_density output.shard_bytes output.jsonl
  classifier train: >-
    credit licence base method epochs learning_rate max_tokens
  tokenize: >-
    tokenizer eos_token validation_documents max_validation_share task_bytes input.text_field input.html_field
    input.url_field input.date_field input.date_format input.max_record_bytes input.max_damaged_share input.split_bytes
  mix plan: >-
    tokens sequence_length mix temperature max_epochs by sources sources.*.dataset sources.*.domain sources.*.language
    sources.*.topic sources.*.exclude_language sources.*.exclude_topic sources.*.min_quality sources.*.max_quality
    sources.*.min_year sources.*.max_year downsample_topics stages stages.*.name stages.*.kind stages.*.tokens
    stages.*.sequence_length stages.*.mix stages.*.recent stages.*.best stages.*.upsample stages.*.upsample.*.dataset
    stages.*.upsample.*.domain stages.*.upsample.*.language stages.*.upsample.*.topic
    stages.*.upsample.*.exclude_language stages.*.upsample.*.exclude_topic stages.*.upsample.*.min_quality
    stages.*.upsample.*.max_quality stages.*.upsample.*.min_year stages.*.upsample.*.max_year stages.*.upsample.*.share
  mix optimize: >-
    tokens params sequence_length targets min_weights max_weights max_epochs sources sources.*.dataset sources.*.domain
    sources.*.language sources.*.topic sources.*.exclude_language sources.*.exclude_topic sources.*.min_quality
    sources.*.max_quality sources.*.min_year sources.*.max_year
  train: >-
    seed model.size model.shape model.shape.layers model.shape.width model.shape.ffn_width model.shape.heads
    model.shape.kv_heads model.shape.tied_embeddings model.rope_base model.rope_scaling model.rope_scaling.factor
    model.rope_scaling.low_freq_factor model.rope_scaling.high_freq_factor
    model.rope_scaling.original_max_position_embeddings optimizer.learning_rate optimizer.warmup_steps
    optimizer.decay_steps optimizer.final_rate_share optimizer.betas optimizer.epsilon optimizer.weight_decay
    optimizer.clip_norm optimizer.averaged_checkpoints batch.tokens batch.stages batch.ramp batch.ramp.*.until_tokens
    batch.ramp.*.tokens batch.ramp.*.sequence_length hardware.device hardware.precision hardware.compile
    hardware.micro_batch_tokens hardware.activation_checkpointing hardware.tensor_parallel hardware.replicas
    hardware.peak_tflops checkpoints.every_minutes checkpoints.every_steps checkpoints.keep checkpoints.at_end
    validation.tokens validation.every_steps tensorboard
  mix sweep: >-
    targets texts benchmarks evaluation_tokens evaluation_questions proxy_sequence_length seeds keep_models training
