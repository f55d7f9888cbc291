# A row of the GSE paper's ablation.
extends: gse-ghost-sppelan
ghost: false
