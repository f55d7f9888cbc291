# A row of the GFM paper's ablation.
extends: gfm-s
neck_width: 0
