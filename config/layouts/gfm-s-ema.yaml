# A row of the GFM paper's ablation.
extends: gfm-s-ema-bifpn
neck_width: 0
