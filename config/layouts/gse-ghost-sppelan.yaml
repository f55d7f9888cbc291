# A row of the GSE paper's ablation.
extends: gse
neck_attention_groups: 0
