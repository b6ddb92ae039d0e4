stint_layer(campaign USES plan store journal slurm_adapter transfer)
