// A quarter of a ring with the radii 1 and 2, of two materials, in n x n x 1 hexahedra. `make.sh` meshes it.
DefineConstant[n = 4];
Point(1) = {0, 0, 0};
For i In {0:2}
  Point(2 + i) = {1 + i / 2, 0, 0};
  Point(5 + i) = {0, 1 + i / 2, 0};
  Circle(1 + i) = {2 + i, 1, 5 + i};
EndFor
For i In {0:1}
  Line(4 + i) = {2 + i, 3 + i};
  Line(6 + i) = {5 + i, 6 + i};
  Curve Loop(1 + i) = {4 + i, 2 + i, -6 - i, -1 - i};
  Plane Surface(1 + i) = {1 + i};
EndFor
Transfinite Curve{1:3} = n + 1;
Transfinite Curve{4:7} = n / 2 + 1;
Transfinite Surface{1:2};
Recombine Surface{1:2};
core[] = Extrude {0, 0, 1} { Surface{1}; Layers{1}; Recombine; };
shell[] = Extrude {0, 0, 1} { Surface{2}; Layers{1}; Recombine; };

Physical Surface("inner", 1) = {core[5]};
Physical Surface("outer", 2) = {shell[3]};
Physical Surface("round walls", 3) = {core[5], shell[3]};
Physical Surface("interface", 4) = {core[3]};
Physical Surface(5) = {core[0], shell[0]};
Physical Curve("rim", 6) = {3};
Physical Point("tip", 7) = {4};
Physical Volume("core", 1) = {core[1]};
Physical Volume("shell", 2) = {shell[1]};
Physical Volume("all", 3) = {core[1], shell[1]};
