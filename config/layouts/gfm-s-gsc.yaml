# The paper's other description of its neck: GSC in place of CG-Half-Conv.
extends: gfm-s
half_conv: false
gsc_groups: 32
