preset: fast
stages:
  sponsors:
    use: examples/own_stage.py:RemoveSponsors
    after: language
    settings:
      max_lines: 2
