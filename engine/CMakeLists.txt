foreach(layer workflow graph plan records store runner daemon report web cli)
  add_subdirectory(${layer})
endforeach()
