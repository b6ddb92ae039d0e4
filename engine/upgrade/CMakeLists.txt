stint_layer(upgrade USES records slurm_adapter)
