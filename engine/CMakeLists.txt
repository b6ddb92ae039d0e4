foreach(layer workflow graph plan records store upgrade runner remote daemon report ops web cli)
  add_subdirectory(${layer})
endforeach()
