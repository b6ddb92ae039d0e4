stint_layer(slurm_adapter USES host)
add_subdirectory(sandbox)
