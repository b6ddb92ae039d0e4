stint_layer(daemon FOLDERS campaign USES plan store journal remote slurm_adapter transfer PRIVATE Boost::headers)
