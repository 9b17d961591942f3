#version 330 core

uniform float exposure;
uniform vec3 tint;
uniform sampler2D picture;
uniform float weights[2];

in vec2 uv;
out vec4 colour;

void main() { colour = texture(picture, uv) * vec4(tint, weights[0]) * exposure; }
