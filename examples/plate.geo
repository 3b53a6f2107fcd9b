// A plate of steel with a hole for a hot pipe, under a layer of foam. `gmsh -3 plate.geo` makes plate.msh.
SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 4, 2};
Disk(2) = {1.3, 1, 0, 0.5};
BooleanDifference(3) = { Surface{1}; Delete; }{ Surface{2}; Delete; };
Rectangle(4) = {0, 2, 0, 4, 0.5};
Coherence;
Extrude {0, 0, 0.5} { Surface{3, 4}; Layers{1}; Recombine; }

e = 0.01;
Physical Volume("steel") = {1};
Physical Volume("foam") = {2};
Physical Surface("pipe") = Surface In BoundingBox{0.5, 0.2, -e, 2, 1.8, 0.5 + e};
Physical Surface("air") = Surface In BoundingBox{-e, 2.5 - e, -e, 4 + e, 2.5 + e, 0.5 + e};
Physical Surface("cooler") = Surface In BoundingBox{4 - e, -e, -e, 4 + e, 2 + e, 0.5 + e};

Mesh.RecombineAll = 1;
Mesh.RecombinationAlgorithm = 3;
Mesh.MeshSizeMin = 0.55;
Mesh.MeshSizeMax = 0.55;
Mesh.ElementOrder = 2;
