// Lets abi.go declare a function without a body.
