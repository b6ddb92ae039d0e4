stint_layer(daemon USES plan store records remote slurm_adapter transfer PRIVATE Boost::headers)
