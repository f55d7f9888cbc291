# A row of the GFM paper's ablation.
extends: gfm-s-faster-bifpn
neck_width: 0
