batch:
  tokens: 32
hardware:
  device: cpu
model:
  shape:
    ffn_width: 8
    heads: 2
    kv_heads: 1
    layers: 1
    width: 8
tensorboard: false
