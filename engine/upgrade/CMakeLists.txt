stint_layer(upgrade USES journal slurm_adapter)
