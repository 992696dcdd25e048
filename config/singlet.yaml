# Lower bounds on the singlet's visibility with four and five settings: make singlet
name: singlet
singlet:
  bounds: {4: 0.5546, 5: 0.541}
