stint_layer(daemon USES plan store records slurm_adapter PRIVATE Boost::headers)
