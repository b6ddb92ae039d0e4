foreach(layer workflow graph plan records store runner remote daemon report web cli)
  add_subdirectory(${layer})
endforeach()
